"""Checks a task and its options, so that wrong usage is refused before anything starts."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from outrider.base.errors import UsageError, describe
from outrider.config.load import load
from outrider.config.schema import Config
from outrider.core.models.default import require_address, require_chosen, require_usable
from outrider.core.models.providers import Endpoint
from outrider.core.results import Branch, RunRequest
from outrider.core.store.history import ATTEMPT, DELEGATED, SessionRecord
from outrider.core.store.store import Store
from outrider.runtime.client.attachments import attach
from outrider.runtime.client.options import Options
from outrider.workspace.sandbox.backend import backend

MAX_TASK = 4_000_000  # characters; more than any model's context holds
GO_ON = "Go on from where you stopped."


def workspace(cwd: str | os.PathLike[str]) -> Path:
    try:
        path = Path(os.path.expanduser(cwd)).resolve()  # noqa: PTH111  it leaves `~nobody` be
        os.scandir(path).close()
        os.fsencode(path).decode()
    except (FileNotFoundError, NotADirectoryError):
        problem = "This folder is gone" if Path(cwd) == Path() else f"{cwd} is not a folder"
        raise UsageError(f"{problem}. Give the project's directory.") from None
    except UnicodeError:
        raise UsageError(f"dsh needs a UTF-8 path, and {path} is not one. Rename it.") from None
    except (OSError, RuntimeError) as error:  # the latter is a loop of links
        raise UsageError(f"Cannot work in {describe(error)}") from None
    return path


def new_session_id() -> str:
    return os.urandom(6).hex()


def prepare(task: str | None, cwd: Path, options: Options) -> tuple[RunRequest, Config]:
    """Without a task, an earlier session goes on with the one that it has. No worktree is made."""
    if task is not None:
        check_task(task)
    request, config = _request(cwd, options)
    if task is None:
        check_task(request.task)
    else:
        request.task = task.encode(errors="replace").decode()
    require_model(config)
    require_tools(config)
    return request, config


def prepare_session(cwd: Path, options: Options) -> tuple[RunRequest, Config]:
    """All but the task, and whether the model can be called."""
    request, config = _request(cwd, options)
    if options.worktree is not None:
        from outrider.runtime.client.worktree import enter_worktree

        enter_worktree(request, options.worktree, config)
    return request, config


def _request(cwd: Path, options: Options) -> tuple[RunRequest, Config]:
    _check(options)
    attached, images = attach(cwd, options.files, options.images)
    added = [str(workspace(cwd / Path(folder).expanduser())) for folder in options.add_dirs]
    with Store() as store:
        earlier = _earlier(store, cwd, options)
        begun = earlier and (store.history.agents(earlier.id) or store.history.orphan(earlier.id))
        task = GO_ON if begun else ""
        settings = store.history.flags(earlier.id) if earlier else {}
    if earlier and ATTEMPT in earlier.id:
        owner, _, number = earlier.id.partition(ATTEMPT)
        raise UsageError(f"To go on with that attempt: outrider attempts apply {number} {owner}")
    if earlier:
        cwd = workspace(earlier.cwd)
    settings |= flags(options, settings)
    config = load(cwd, settings)
    if added:
        settings["writable"] = list(dict.fromkeys([*config.writable, *added]))
        config = load(cwd, settings)
    if config.roles or config.categories:
        from outrider.config.names import check_names  # which loads the catalog

        check_names(config, cwd)
    require_chosen(config, settings)
    ask_servers(config, settings)
    request = RunRequest(
        session_id=earlier.id if earlier and not options.fork else new_session_id(),
        resume=earlier is not None,
        branch=Branch(earlier.id) if earlier and options.fork else None,
        task=task,
        images=images,
        attached=attached,
        cwd=str(cwd),
        settings=settings,
        max_steps=options.max_steps,
        output_schema=options.output_schema,
    )
    return request, config


def flags(options: Options, earlier: Mapping[str, Any] = {}) -> dict[str, Any]:
    """The options that are settings, shaped like config.toml."""
    given: dict[str, Any] = {
        "mode": options.mode,
        "role": options.role,
        "model": options.model,
        "effort": options.effort,
        "check": options.check,
        "no_check": options.no_check or (False if options.check else None),
        "budget_usd": options.budget,
        "permission": options.permission,
        "allowed_hosts": list(options.allow_hosts) or None,
        "prompt_append": options.append_system_prompt,
    }
    if options.base_url is not None:  # an empty one must not send the work to DeepSeek instead
        from outrider.runtime.client.server import server_settings  # urllib is slow to import

        require_address("--base-url", options.base_url)
        given |= server_settings(options.base_url, options.model)
    elif options.model is not None:
        from outrider.core.models.choosing import find_model

        given["model"] = find_model(load(Path("/"), earlier), options.model)
    if options.escalate:
        from outrider.core.models.choosing import find_model

        config = load(Path("/"), {**earlier, **{k: v for k, v in given.items() if v is not None}})
        given["escalate"] = [find_model(config, name) for name in options.escalate]
    return {name: value for name, value in given.items() if value is not None}


def ask_servers(config: Config, settings: Mapping[str, Any]) -> None:
    """For the windows that the user's tables leave out. `--base-url` has asked already."""
    asked = settings.get("providers", ())
    tables = (Endpoint(*item) for item in config.providers.items() if item[0] not in asked)
    if unsized := [found for found in tables if found.unsized]:
        from outrider.runtime.client.server import learn_windows  # urllib is slow to import

        learn_windows(config, unsized)


def require_model(config: Config) -> None:
    require_usable(config)
    require_deepseek_address()


def require_deepseek_address() -> None:
    if address := os.environ.get("DEEPSEEK_BASE_URL", "").strip():
        require_address("DEEPSEEK_BASE_URL", address)


def require_tools(config: Config) -> None:
    if config.permission != "full-access":
        backend()
    for program in ("git", "bash"):
        if not shutil.which(program):
            raise UsageError(f"Outrider needs {program}, which is not on PATH. Install it.")


def check_task(task: str) -> None:
    if not task.strip():
        raise UsageError('The task is empty. Say what to do: outrider run "Fix the failing test"')
    if len(task) > MAX_TASK:
        raise UsageError(
            f"The task is over {MAX_TASK:,} characters. Put it in a file and name that."
        )


def _check(options: Options) -> None:
    if options.no_check and options.check:
        raise UsageError("--check and --no-check contradict each other. Give one of them.")
    if options.max_steps is not None and options.max_steps < 1:
        raise UsageError("--max-steps must be 1 or more.")
    if options.resume is not None and options.continue_last:
        raise UsageError("Give either --resume or --continue, not both.")
    if options.fork and options.resume is None and not options.continue_last:
        raise UsageError("--fork needs a session to copy. Add --resume ID or --continue.")
    if options.worktree is not None and (options.resume is not None or options.continue_last):
        raise UsageError("A session keeps its folder. Leave out --worktree, and use --resume ID.")
    if isinstance(options.escalate, str):
        raise UsageError("escalate takes a list of models.")
    lists = (options.images, options.files, options.add_dirs, options.allow_hosts)
    if any(isinstance(given, str) for given in lists):
        raise UsageError("images, files, add_dirs and allow_hosts each take a list.")
    if options.output_schema is not None:
        from outrider.base.json_schema import require_valid

        require_valid(options.output_schema)


def _earlier(store: Store, cwd: Path, options: Options) -> SessionRecord | None:
    if options.resume is not None:
        found = store.history.find(options.resume)
        if found.mode == DELEGATED:
            raise UsageError(
                f"An outside agent has that session: outrider delegate --resume {found.id}"
            )
        return found
    if not options.continue_last:
        return None
    for record in store.history.resumable(1, cwd):
        return record
    raise UsageError(f"There is no session to continue in {cwd}. Leave out --continue.")
