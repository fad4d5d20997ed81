#!/usr/bin/env bash
# Stands first on PATH under the name of each program that it starts.
name=${0##*/} here=${0%/*}
others=:$PATH: && others=${others//:$here:/:} && others=${others#:}
program=$(PATH=${others%:} type -P "$name") || { echo "$name: command not found" >&2; exit 127; }
if [[ -n $OUTRIDER_REPORTS ]]; then
    case "$name $* " in
    "go test "* | "go -C "*" test "* | "cargo test "* | "cargo "[-+]*" test "* | "node"*" --test "*)
        PATH=${others%:} exec "$OUTRIDER_PYTHON" -IS "$here/../launch.py" "$name" "$program" "$@" ;;
    py*) # a script may have set PYTHONPATH anew
        [[ :$PYTHONPATH: == *:${here%/*}:* ]] || export PYTHONPATH=${here%/*}${PYTHONPATH:+:$PYTHONPATH} ;;
    node*)
        [[ $NODE_OPTIONS == *preload.cjs* ]] ||
            export NODE_OPTIONS="--require \"${here%/*}/preload.cjs\" $NODE_OPTIONS" ;;
    esac
fi
# A version manager's own shim may look the name up again.
[[ $program == */shims/* ]] && PATH=${others%:}
exec "$program" "$@"
