"""Inside, tools find what they find on an ordinary machine, and no secret with it."""

import os
import tomllib
from pathlib import Path

import pytest
from harness import Sbx, on_host, write_files

TOKEN = "made-up-token"
MISE_CONFIG = f"""
min_version = "2024.1.1" # {TOKEN}
env.EARLY = "{TOKEN}"
[tools] # {TOKEN}
node = "20"
python = ["3.12", # {TOKEN}
  {{ version = '3.11', install_env = {{ KEY = "{TOKEN}" }} }}]
"http:own" = {{ url = "https://example.test/?{TOKEN}", version = "1" }}
"pipx:git+https://me:{TOKEN}@example.test/r" = "2"
[env]
SCRIPT = '''
[tools]
key = "{TOKEN}"
'''
QUOTED = "\\"\\n[tools] {TOKEN}"
[tools."asdf:https://me:{TOKEN}@example.test/p"]
version = "3"
[tools.go]
version = "1.22"
postinstall = "login {TOKEN}"
[[watch_files]]
run = "{TOKEN}"
[settings]
experimental = true
url_replacements = {{ "a" = "{TOKEN}" }}
"""
MISE_KEPT = {
    "tools": {
        "node": "20",
        "python": ["3.12", {"version": "3.11"}],
        "http:own": {"version": "1"},
        "go": {"version": "1.22"},
    },
    "settings": {"experimental": True},
}


@pytest.mark.parametrize(
    ("path", "env"),
    [
        ("home/.config/mise/config.toml", {}),
        ("home/.config/mise/conf.d/work.toml", {}),
        ("home/.mise.toml", {}),
        ("mise.local.toml", {}),
        ("xdg/mise/config.toml", {"XDG_CONFIG_HOME": "xdg"}),
        ("moved/config.toml", {"MISE_CONFIG_DIR": "moved"}),
        ("one.toml", {"MISE_GLOBAL_CONFIG_FILE": "one.toml"}),
    ],
)
def test_mise_has_its_tools_and_none_of_its_secrets(
    sbx: Sbx, scratch: Path, path: str, env: dict[str, str]
):
    write_files(scratch, {path: MISE_CONFIG, "home/.local/share/mise/shims/node": ""})
    shown = sbx.run(f"cat {scratch / path}", env={k: scratch / v for k, v in env.items()}).out
    assert tomllib.loads(shown) == MISE_KEPT
    assert TOKEN not in shown


def test_version_files_above_the_workspace_show(sbx: Sbx, scratch: Path, home: Path):
    write_files(home, {".pyenv/version": "a\n", "dots/versions": "b\n", "dots/other": TOKEN})
    write_files(scratch, {".python-version": "c\n", "notes": TOKEN, "home/.aws/key": TOKEN})
    (home / ".tool-versions").symlink_to("dots/versions")
    (home / ".nvmrc").symlink_to(".aws/key")
    look = f"cat ~/.pyenv/version ~/.tool-versions ../.python-version; ! grep -Rs {TOKEN} .."
    assert sbx.run(look).out == "a\nb\nc"


@pytest.mark.parametrize(
    ("variable", "secret"),
    [
        ("NVM_DIR", "versions/node/v20/etc/npmrc"),
        ("ASDF_DATA_DIR", "installs/python/3/pip.conf"),
        ("RBENV_ROOT", "vars"),
    ],
)
def test_a_moved_manager_shows_without_its_secrets(
    sbx: Sbx, tmp_path: Path, variable: str, secret: str
):
    write_files(tmp_path, {"default": "20", secret: TOKEN})
    look = f"cat ${variable}/default; ! grep -r {TOKEN} ${variable}"
    assert sbx.run(look, env={variable: tmp_path}).out == "20"


def test_a_variable_that_names_the_home_shows_nothing(sbx: Sbx, home: Path):
    write_files(home, {"notes": TOKEN, ".config/notes": TOKEN})
    sbx.run(f"! grep -r {TOKEN} ~", env={"RUSTUP_HOME": home, "TERMINFO": home / ".config"})


def test_only_variables_that_choose_a_version_pass(sbx: Sbx):
    chosen = {"PYENV_VERSION": "3", "MISE_NODE_VERSION": "20", "RUSTUP_TOOLCHAIN": "beta"}
    inside = sbx.run("env", env={**chosen, "MISE_GITHUB_TOKEN": f"{TOKEN}_VERSION=1"}).out
    assert {f"{name}={value}" for name, value in chosen.items()} <= set(inside.splitlines())
    assert TOKEN not in inside


@pytest.mark.parametrize("variable", [None, "TERMINFO", "TERMINFO_DIRS"])
def test_a_terminal_described_under_the_home_is_known(sbx: Sbx, home: Path, variable: str | None):
    directory = home / ("terminal/info" if variable else ".terminfo")
    directory.mkdir(parents=True)
    on_host(f"tic -o {directory} -", input="modern|its own,\n\tcolors#77,\n")
    env = {"TERM": "modern", **({variable: directory} if variable else {})}
    assert sbx.run("tput colors", env=env).out == "77"


def test_sys_tells_of_memory_and_not_of_the_hosts_network_or_processes(sbx: Sbx):
    look = "ls -R /sys/kernel/mm/*hugepage*; cat /sys/devices/system/cpu/online"
    assert sbx.run(look).out == on_host(look).out
    assert sbx.run("ls /sys /sys/devices").out.split()[1:] == ["devices", "kernel", "/sys/devices:", "system"]


@pytest.mark.root
def test_ssh_accepts_the_files_that_the_systems_config_includes(
    sbx: Sbx, tmp_path: Path
):
    files = {
        "ssh_config": "Include /etc/ssh/ssh_config.d/*.conf\n",
        "ssh_config.d/a.conf": 'ServerAliveInterval 17\ninclude = "policy"\n',
        "real": "ConnectTimeout 18\n",
        "closed": f"# {TOKEN}\n",
    }
    write_files(tmp_path, files)
    (tmp_path / "policy").symlink_to("real")
    (tmp_path / "closed").chmod(0o600)
    look = "ssh -TG example.test | grep -E '^(serveralivei|connectt)' | sort; ! cat /etc/ssh/closed"
    mounts = f"mount --bind {tmp_path} /etc/ssh"
    assert sbx.run(look, mounts=mounts).out == "connecttimeout 18\nserveraliveinterval 17"


# Nodes that stand in for a GPU's are bound from /dev/zero, so no privilege is needed to make them.
STAND_INS = """
mkdir {dev}/old; mount --rbind /dev {dev}/old; mount -t tmpfs -o mode=755 tmpfs /dev
mkdir /dev/dri /dev/pts; ln -s /proc/self/fd /dev/fd
for name in null zero full random urandom tty fuse; do
    touch /dev/$name; mount --bind {dev}/old/$name /dev/$name
done
for name in {nodes}; do touch /dev/$name; mount --bind /dev/zero /dev/$name; done
mount --rbind {sys} /sys
"""
NODES = ["dri/renderD128", "kfd", "nvidia-uvm", "nvidia0", "nvidiactl"]
CARD = "devices/pci0/0000:01:00.0"


def stand_ins(tmp_path: Path, nodes: list[str]) -> str:
    sys = tmp_path / "sys"
    files = [f"{CARD}/vendor", f"{CARD}/resource0", f"{CARD}/drm/renderD128/dev"]
    write_files(sys, dict.fromkeys([*files, "module/nvidia/initstate", "devices/pci0/disk/serial"], "x"))
    (sys / CARD / "resource0").chmod(0o600 if os.getuid() == 0 else 0)
    links = {
        "class/drm/renderD128": f"{CARD}/drm/renderD128",
        "dev/char/226:128": f"{CARD}/drm/renderD128",
        "bus/pci/devices/0000:01:00.0": CARD,
        f"{CARD}/drm/renderD128/device": CARD,
    }
    for link, target in links.items():
        (sys / link).parent.mkdir(parents=True, exist_ok=True)
        (sys / link).symlink_to(os.path.relpath(sys / target, (sys / link).parent))
    return STAND_INS.format(dev=tmp_path, sys=sys, nodes=" ".join([*nodes, "sda"]))


def test_gpu_gives_its_devices_and_what_their_drivers_read(sbx: Sbx, tmp_path: Path):
    mounts = stand_ins(tmp_path, NODES)
    look = f"""for node in {" ".join(NODES)}; do echo > /dev/$node; head -c 1 /dev/$node; done | wc -c
        cd /sys; cat dev/char/226:128/device/vendor class/drm/renderD128/dev
        cat bus/pci/devices/*/vendor module/nvidia/initstate; echo $CUDA_VISIBLE_DEVICES
        test ! -e /dev/sda; test ! -e devices/pci0/disk; ! cat {CARD}/resource0"""
    done = sbx.run(look, "--gpu", mounts=mounts, env={"CUDA_VISIBLE_DEVICES": 1})
    assert done.out == "5\nxxxx1"
    (tmp_path / "old").rmdir()
    sbx.run("test ! -e /dev/nvidia0; test ! -e /dev/dri; test ! -e /sys/class", mounts=mounts)


def test_gpu_is_refused_on_a_machine_without_one(sbx: Sbx, tmp_path: Path):
    assert "no GPU device" in sbx.run("true", "--gpu", mounts=stand_ins(tmp_path, []), status=125).err
