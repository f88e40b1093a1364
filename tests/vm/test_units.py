"""The package's systemd units."""

import json

from conftest import Login


def post(user: Login, route: str, body: dict[str, object]) -> dict[str, object]:
    return user.json(f"curl -s --unix-socket $XDG_RUNTIME_DIR/sbx.sock localhost/api/{route} -d '{json.dumps(body)}'")


def test_the_timer_sweeps(login: Login):
    login("sbxctl create --empty --name expired --ttl 1s; sbxctl create --empty --name kept")
    try:
        assert login("""systemctl --user enable --now sbx-sweep.timer
            systemctl --user show --value -p Triggers -p SubState sbx-sweep.timer""").split() == [
            "sbx-sweep.service", "waiting"]
        left = login("systemctl --user start sbx-sweep.service; ls ~/.local/state/sbx/sandboxes").split()
        assert left == [login.json("sbxctl inspect --json kept")["id"]]
    finally:
        login("systemctl --user disable --now sbx-sweep.timer; sbxctl destroy kept")


def test_the_server_has_exact_limits_and_its_jobs_outlast_a_restart(user: Login):
    answers = "eventually curl -s --unix-socket $XDG_RUNTIME_DIR/sbx.sock localhost/"
    user(f"""mkdir -p ~/.config/sbx
        printf '%s\\n' SBX_STATE_DIR=$T/state "SBX_SERVE_OPTIONS=--base $PWD --pids 20" >~/.config/sbx/serve.env
        systemctl --user enable --now sbx-serve.service; {answers}""")
    try:
        assert post(user, "shell/exec", {"command": "cat README"})["stdout"] == "hello\n"
        post(user, "sandboxes", {"name": "box"})
        job = post(user, "shell/exec_bg", {"sandbox": "box", "command": "sleep 987"})["job_id"]
        assert ".scope/sbx-" in user("eventually pgrep -xf 'sleep 987'; cat /proc/$(pgrep -xf 'sleep 987')/cgroup")

        user(f"systemctl --user restart sbx-serve.service; {answers}")
        assert post(user, "shell/kill", {"job_id": job})["killed"]
    finally:
        user("systemctl --user disable --now sbx-serve.service; rm ~/.config/sbx/serve.env")
