"""Read-only folders, as they are for anyone but root."""

from unprivileged import without_root_powers

from outrider.base.folders import remove_tree


def test_a_tree_with_closed_folders_is_removed_and_what_it_links_to_is_not_touched(tmp_path):
    tree, outside = tmp_path / "tree", tmp_path / "outside"
    (tree / "a/b").mkdir(parents=True)
    (tree / "a/b/file").touch()
    outside.mkdir(0o555)
    (tree / "a/link").symlink_to(outside)
    for name, mode in (("a/b", 0), ("a", 0o555), ("", 0o500)):
        (tree / name).chmod(mode)
    with without_root_powers():
        remove_tree(tree)
    assert not tree.exists() and outside.stat().st_mode & 0o222 == 0
