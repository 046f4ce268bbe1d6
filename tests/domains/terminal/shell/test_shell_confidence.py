"""Where bashkit and a real machine differ, the shell is right or it is not sure."""

import time

import pytest
from terminals import bash, real_terminal

from simlayer.core.state import freeze
from simlayer.domains.terminal import shell

STATE = {"cwd": "/project", "files": {"/project/f": "b\na\n", "/project/g": "x\n"}, "env": {}}
RESET = r"cd /project; rm -rf /project/*; printf 'b\na\n' > f; echo x > g; unset -f h"

RIGHT = r"""
(sort f) > f; cat f
{ sort f; } >| f; cat f
(sort f) &> f; cat f
(sort f) >& f; cat f
(sort f) 2> f; cat f
h() { sort f; }; h > f; cat f
h() { sort f; } > f; h; cat f
for i in $(cat f); do echo $i; done > f; cat f
for i in *; do echo $i; done > n; cat n
while read l; do echo "$l"; done < f > f; cat f
if true; then cat f; fi > f; cat f
case a in (b|c) ;; a) cat f;; esac > f; cat f
( { cat f; } > n; cat n ) > f; cat f n
echo "$( (sort f) > f; cat f)"
sort < f > f; cat f
[ -s f ] > f; echo $?
eval 'sort f' > f; cat f
bash -c 'sort f' > f; cat f
bash -c '(sort f) > f'; cat f
echo 'sort f' > s; . ./s > f; cat f
echo '(sort f) > f' > s; chmod +x s; ./s; cat f
h() { touch z; }; h > no/n; ls
(sort) < no > f; cat f
{ rm f; } > f; ls
mkdir d; { cd d; echo a; } > n; cat /project/n
echo a > n > m; head n m
ls no 2> n 2> m; head n m
echo a > /dev/null > n; cat n
false; { echo $?; } > n 2> m; cat n
! { false; } > n; echo $?
(set -e; { echo a; false; echo b; } > n; echo c); cat n
cat f | while read l; do echo "<$l>"; done > n; cat n
while read l; do echo $l; done <<EOF > n⏎it's⏎EOF⏎cat n
x=$(cat f); echo "$x" | sort > f; cat f
sh -c 'x=abc; echo ${x:-1} ${#x} ${x#a} $((1+2*3))'
sh -c "awk '{print \$1,\$2}' f | sort"
sh -ec 'false; echo a'
printf '#!/bin/sh\nfor x in "$@"; do echo "${x%%.*}"; done\n' > s; chmod +x s; ./s a.b; sh s c.d
printf '#!/bin/sh\n[[ 1 == 1 ]]\n' > s; bash s; . ./s
(exec sh -c 'echo a; exit 2'; echo b); echo $?
echo abcd | tr abcd '[x*]y'
echo abcdefghijk | tr a-k '[x*010]y'
date -d @-1.5 +%s
date -I -d @0 +%F
"""

NOT_SURE = r"""
{ echo a; wc -l n; } >> n; cat n
{ echo a; echo b >> n; } > n; cat n
cat f | sort > f; cat f
cat ./f | sort > f; cat f
eval '(sort f) > f'; cat f
(sort f) 1<> f; cat f
sh -c '[[ 1 == 1 ]]'
/bin/sh -c '[ a == a ]'
c='source ./g'; sh -c "$c"
s=sh; $s -c '[[ 1 == 1 ]]'
echo 'a=(1 2)' | sh
echo a | xargs sh -c 'cat <<< a'
find f -exec sh -c 'echo {1..3}' \;
printf '#!/bin/sh\n[[ 1 == 1 ]]\n' > s; chmod +x s; ./s
printf '#!/bin/bash\necho a &> n\n' > s; sh s
echo '[[ 1 == 1 ]]' > s; chmod +x s; env ./s
sh -c 'echo -e a'
sh -c 'echo "$1"' _ 'a\nb'
sh -c 'x=abc; echo ${x:1}'
sh -c 'cd no'
sh -c 'cd no 2>/dev/null; echo $?'
sh -o pipefail -c 'false | true'
bash --version
time true
echo abc | tr '[:lower:]' '[:digit:]'
echo abc | tr 'a[b*]' x
echo abc | tr -c '[:alpha:]' xy
truncate -s 1M n; du n
du -s -d 1 .
date -d '1000 days ago'
date -d '2024-01-01 12:00 + 1 day'
date -d EST
awk 'BEGIN { print 2^53 }'
echo é | awk '{ print length }'
seq 9999 | gzip | wc -c
"""


def commands(text):
    return [line.replace("⏎", "\n") for line in text.strip().splitlines()]


@pytest.fixture(scope="module")
def real():
    with real_terminal(state=STATE) as terminal:
        yield terminal


@pytest.mark.slow
@pytest.mark.parametrize("command", commands(RIGHT))
def test_it_is_sure_and_agrees_with_a_real_machine(real, command):
    bash(real, RESET)
    truth, result = bash(real, command), shell.run(freeze(STATE), command, now=time.time())
    assert (result.text, result.status != 0, result.sure) == (truth.text, truth.is_error, True)


@pytest.mark.parametrize("command", commands(NOT_SURE))
def test_it_is_not_sure_of_what_it_may_get_wrong(command):
    assert not shell.run(freeze(STATE), command).sure


def test_a_function_from_an_earlier_command_has_its_output_opened_first():
    state = shell.run(freeze(STATE), "h() { sort f; }; k() { (sort g) > g; }").state
    assert shell.run(state, "h > f; k; cat f g").text == ""


def last_result(*sequence):
    state = freeze(STATE)
    for command in sequence:
        state = (result := shell.run(state, command)).state
    return result


@pytest.mark.parametrize(
    "sequence",
    [
        ["exec 3> log", "true", "echo hi >&3; cat log"],
        ["exec 3< f", "read -u 3 line; echo $line"],
        ["exec {out}> log", "echo hi >&$out"],
        ["exec > log", "echo hi"],
        ["exec 3> log", "false && exec 3>&-", "echo hi >&3"],
        ["trap 'echo oops' ERR", "false"],
        ["eval \"trap 'echo next' DEBUG\"", "true"],
        ["echo 'trap date ERR' > s", ". ./s", "false"],
        ["export b=1; readonly b", "b=2; echo $b"],
        ["declare -u u", "u=a; echo $u"],
        ["declare -n r=q; q=1", "echo $r"],
        ["shopt -s xpg_echo", r"echo 'a\nb'"],
        ["false | true", "echo ${PIPESTATUS[@]}"],
        ["[[ ab =~ (b) ]]", "echo ${BASH_REMATCH[1]}"],
        ["trap 'echo x' INT", "trap -p"],
        ["trap 'echo bye' EXIT"],
        ["trap 'echo bye' EXIT", "exit"],
    ],
    ids=repr,
)
def test_it_is_not_sure_where_what_an_earlier_command_left_may_act(sequence):
    assert not last_result(*sequence).sure


@pytest.mark.parametrize(
    "sequence",
    [
        ["exec 3> log", "cat f"],
        ["declare -u upper=a", "false | true; echo ${PIPESTATUS[@]}"],
        ["exec 3> log; echo hi >&3; exec 3>&-", "echo a 3> other >&3"],
        ["trap 'echo oops' ERR", "trap - ERR", "false"],
        ["bash -c \"trap 'echo oops' ERR\"", "false"],
    ],
    ids=repr,
)
def test_it_is_sure_where_none_can_act(sequence):
    assert last_result(*sequence).sure
