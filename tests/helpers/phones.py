"""There is no device here. The stand-in for adb hands its line to a real shell, as a device does."""

import os

SCREEN = """<?xml version='1.0' encoding='UTF-8' standalone='yes' ?><hierarchy rotation="0">
<node class="android.widget.FrameLayout" package="example.mail" enabled="true" bounds="[0,0][1000,2000]">
  <node class="android.widget.EditText" text="ada" hint="User" enabled="true" bounds="[0,100][1000,200]"/>
  <node class="android.widget.EditText" text="old" resource-id="example.mail:id/pin" password="true" enabled="true"
        focused="true" bounds="[0,200][1000,300]"/>
  <node class="android.widget.LinearLayout" clickable="true" enabled="true" bounds="[0,300][1000,400]">
    <node class="android.widget.TextView" text="Stay in &#55357;" enabled="true" bounds="[0,300][500,400]"/>
    <node class="android.widget.Switch" checkable="true" checked="false" enabled="false" bounds="[500,300][1000,400]"/>
  </node>
</node></hierarchy>"""

PROGRAMS = {
    "adb": """
        if [ "$1" = -s ]; then [ "$2" = phone-1 ] || { echo "error: device '$2' not found" >&2; exit 1; }; shift 2; fi
        [ -e unplugged ] && { echo 'error: no devices/emulators found' >&2; exit 1; }
        [ "$1" = get-state ] && { echo device; exit; }
        shift
        exec sh -c "$(printf '%s' "$*" | sed 's,/data/local/tmp/,,')"
    """,
    "uiautomator": """
        if [ "$2" != /dev/tty ]; then cp screen.xml "$2"; elif [ ! -e no-tty ]; then cat screen.xml; fi
        echo "UI hierchary dumped to: $2"
    """,
    "input": """(IFS='|'; printf '%s\\n' "$*") >>inputs; if [ -e next.xml ]; then mv next.xml screen.xml; fi""",
    "pm": "printf 'package:%s\\n' example.mail example.notes other.notes",
    "monkey": 'echo "start|$2" >>inputs',
}


def stand_in(tmp_path, monkeypatch):
    for name, script in PROGRAMS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\ncd '{tmp_path}'\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "screen.xml").write_text(SCREEN)
    (tmp_path / "inputs").touch()
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return tmp_path


def inputs(device):
    return (device / "inputs").read_text().splitlines()
