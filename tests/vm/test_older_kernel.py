"""One use of each feature that leans on the kernel, on Debian's own, by an ordinary user."""

from conftest import Login


def test_doctor_finds_nothing_wrong(user: Login):
    # An emulated podman can take longer to start than the doctor waits.
    user("""echo '{"container_engine": ["true"]}' >$T/config/sbx/config.json""")
    checks = user.json("sbxctl doctor --json")["checks"]
    assert [check for check in checks if check["status"] != "ok"] == []


def test_commands_share_a_process_table_and_linger(user: Login):
    user("sbxctl create --name box --linger; sbxctl exec box -- sh -c 'sleep 901 &'")
    pid = user("sbxctl exec box -- pgrep -xf 'sleep 901'")
    user(f"sbxctl exec box -- kill {pid}; gone() {{ ! pgrep -xf 'sleep 901'; }}; eventually gone")
    user("sbxctl exec box -- sh -c 'sleep 902 &'; pgrep -xf 'sleep 902'; sbxctl stop box")
    user.fails("pgrep -xf 'sleep 902'")


def test_overlays_and_caches_are_copy_on_write(user: Login):
    user = user.after("export PIP_CACHE_DIR=$T/pip")
    user("mkdir -p $T/{pip,tool}/d; echo host | tee $T/{pip,tool}/d/f; sbxctl create --name box --overlay $T/tool")
    user("""sbxctl exec box -- sh -ec "echo inside | tee -a $T/pip/d/f $T/tool/d/f" """)
    assert user("sbxctl exec box -- cat $T/{pip,tool}/d/f").split() == ["host", "inside"] * 2
    assert user("sbxctl stop box; sbxctl exec box -- rm -r $T/tool/d; cat $T/{pip,tool}/d/f").split() == ["host"] * 2


def test_a_host_is_reached_by_name_while_it_is_allowed(user: Login, root: Login):
    root("ip address replace 192.0.2.10 dev lo; echo 192.0.2.10 site.test >>/etc/hosts")
    user("systemd-run --user --collect --unit site busybox httpd -f -p 192.0.2.10:8000 -h $PWD")
    try:
        fetch = "curl -fsS --noproxy site.test http://site.test:8000/README"
        user(f"""sbxctl create --name box
            sbxctl exec box -- sh -c 'until {fetch} >got; do touch refused; sleep 1; done; mv got fetched' >/dev/null 2>&1 &
            eventually sbxctl read box refused""")
        user("sbxctl allow box site.test:8000 192.0.2.10:8000")
        assert user("eventually sbxctl read box fetched") == "hello"
        assert user("sbxctl exec box -- curl -fsS http://site.test:8000/README") == "hello"
        user("sbxctl allow box site.test:8000 --remove")
        assert "site.test" in user.fails(f"sbxctl exec box -- {fetch}")
    finally:
        user("systemctl --user stop site")


def test_a_session_outlasts_its_terminal(user: Login):
    user("""export TERM=xterm
        echo 'echo before; touch ready; read line; echo "got $line"; exit 3' >talk
        sbxctl create --name box
        { eventually sbxctl read box ready >/dev/null; printf '\\034'; } |
            script -qec 'sbxctl exec --session box -- sh talk' /dev/null || test $? = 75""")
    assert "detached" in user("sbxctl list")
    shown = user("""export TERM=xterm
        { eventually grep -qs before $T/screen; echo word; eventually grep -q got $T/screen; } |
            script -fqec 'sbxctl attach box' $T/screen || test $? = 3""")
    assert "before" in shown and "got word" in shown


def test_history_rolls_back_under_a_running_command(user: Login):
    user("""sbxctl create --name box; sbxctl exec box -- sh -c 'echo one >README'
        sbxctl exec box -- sh -c 'echo two >README; until grep -q one README; do sleep 1; done' >/dev/null 2>&1 &
        taken() { sbxctl diff box --since 1 --until 2 | grep +two; }; eventually taken
        sbxctl rollback box 1; wait $!""")
    assert user("sbxctl read box README; cat README").split() == ["one", "hello"]
