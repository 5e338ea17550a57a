# Ends a shell when a program before a pipe has failed. Bash reads this file through BASH_ENV.
#
# `set -o pipefail` would also fail `yes | head -1`, and then skip whatever follows `&&`. So a trap looks at each
# pipeline's exit codes before the next command starts. A script that sets `pipefail` has made its own choice.

__harness_applies() {  # to the command and the project's scripts; installed tools keep the shell's usual behaviour
    [[ ! -o pipefail && $1 != */bin/activate* && ($1 != /* || $1 == "$HARNESS_WORKDIR"/*) ]]
}

__harness_look() {  # takes a pipeline's exit codes, and then $_, which a call's last argument sets
    __harness_applies "${BASH_SOURCE[1]-}" || return 0
    if [[ ${BASHPID-} != "${__harness_shell-none}" ]]; then  # a subshell inherits no EXIT trap
        __harness_shell=${BASHPID-}
        trap "$__harness_trap" EXIT
    fi
    while (($# > 2)); do
        (($1 == 0 || $1 == 141)) || exit "$1"  # 141 is SIGPIPE
        shift
    done
}

__harness_ask() {  # for a program whose exit code 1 is an answer: before a pipe, that counts as SIGPIPE does
    command "$@" && return
    set -- $?
    if [[ $1 == 1 && ! -o pipefail && -p /dev/stdout && ! /dev/stdout -ef /proc/${__harness_shell-$$}/fd/1 ]]; then
        return 141
    fi
    return "$1"
}

if __harness_applies "$0"; then
    grep() { __harness_ask grep "$@"; }
    diff() { __harness_ask diff "$@"; }
    __harness_trap='{ __harness_look "${PIPESTATUS[@]}" "$_"; } 2>/dev/null'
    set -o functrace
    trap "$__harness_trap" DEBUG RETURN
fi
