"""The commands that ask by default, because undo cannot take them back."""

from collections.abc import Sequence

from outrider.features.safety.command_patterns import means

_KINDS = {
    "it can overwrite or delete commits on the remote": """
        git push --force*, git push -f, git push * +*, git push --mirror, git push --prune,
        git push --delete, git push -d, git push * :?*""",
    "it publishes or withdraws a release": """
        npm publish, npm unpublish, npm deprecate, pnpm publish, yarn publish, yarn npm publish,
        yarn workspace* * publish, bun publish, deno publish, jsr publish, lerna publish,
        changeset publish, semantic-release, vsce publish, twine upload, uv publish,
        poetry publish, flit publish, hatch publish, pdm publish, rye publish, maturin publish,
        maturin upload, setup.py * upload, cargo publish, cargo yank, gem push, gem yank,
        rake release, mvn* * deploy, mvn* * release:perform, gradle* * publish,
        dotnet nuget push, nuget push, mix hex.publish, dart pub publish, flutter pub publish,
        pod trunk push, docker push, docker image push, docker * --push, podman push, helm push,
        gh release create, gh release delete, goreleaser release""",
    "it changes or deletes something on a server": """
        gh repo delete, gh pr merge, terraform apply, terraform destroy, tofu apply, tofu destroy,
        pulumi up, pulumi destroy, kubectl delete, helm uninstall""",
}
_PATTERNS = [(entry.strip(), why) for why, text in _KINDS.items() for entry in text.split(",")]
_REHEARSALS = {"--dry-run", "--dry-run=client", "--dry-run=server", "--help", "--snapshot"}


def why_irreversible(words: Sequence[str]) -> str:
    """Empty if it is not known to be."""
    if _REHEARSALS.intersection(words):
        return ""
    return next((why for pattern, why in _PATTERNS if means(pattern, words)), "")
