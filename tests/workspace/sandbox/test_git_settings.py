import pytest

from outrider.workspace.sandbox.guard.git_settings import refused, written

OLD = '[core]\n\tbare = false\n[alias]\n\tx = "a \\\n[user]\n\tname = b"\n[user]\n\tname = A\n'


@pytest.mark.parametrize(
    "new",
    [
        OLD + "[core]\n\tpager = x\n",
        OLD + "[core] pager = x\n",
        OLD + " [include]\n\tpath = x\n",
        OLD + "\temail = a\r[core]pager = x\n",
        OLD + '[remote "a"]\n\turl = ext::x\n',
        OLD + '[remote "a"]\n\turl = "ext::x"\n',
        OLD + '[remote "a"]\n\turl =  ext::x\n',
        OLD + '[remote "a"]\n\turl = e""xt::x\n',
        OLD.replace("name = b", "name = c"),
        OLD.replace("\\\n[user]\n", "\\\n"),
        OLD.replace("false", "true"),
    ],
)
def test_what_may_run_code_is_refused_however_it_is_written(new):
    assert refused(written(OLD), written(new))


def test_odd_lines_that_stay_do_not_stop_an_everyday_change():
    new = OLD.replace("name = A", 'name = "B; C"') + "[pull]\n\trebase = true\n"
    assert refused(written(OLD), written(new)) == []
