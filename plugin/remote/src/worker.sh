# shellcheck shell=sh disable=SC2034
# The functions that a compile's script calls on the worker. It starts in the input root, and
# reports to the client on standard output, one fact on each line.

top=${PWD%/}
mirror=$top/fortmod-inputs
logs=$top/fortmod-logs
moved=
echo "mirror $mirror"

give_up() {
  echo "$*"
  exit 0
}

# check_contents SHA256 PATH...: the worker's files must be the client's.
check_contents() {
  verdicts=$(printf '%s  %s\n' "$@" | sha256sum -c 2>&1) ||
    give_up differs "$(echo "$verdicts" | grep -v ': OK$' | head -n 1)"
}

# take_stamp PATH...: sets `stamp`, which changes when one of the files does. Reading a whole
# compiler takes longer than most compiles, so the client remembers the stamps that passed.
take_stamp() {
  stamp=$(stat -L -c '%i %s %Y %Z' "$@" | cksum)
}

# has_passed STAMP...: whether `stamp` is among them. If `stat` printed nothing, it tells nothing.
has_passed() {
  for passed in "$@"; do
    [ "$passed" != "$stamp" ] || [ "${stamp#* }" = 0 ] || return 0
  done
  return 1
}

# place PATH: sets `prefix` to what must come before the client's paths under PATH. That is
# nothing where the action has a root folder of its own, in which PATH is free.
place() {
  if [ -z "$top" ] && [ ! -e "$1" ] && ln -s "$mirror$1" "$1"; then
    prefix=
  else
    prefix=$mirror
    moved=1
  fi
}

# finished STATUS: a job has ended.
finished() {
  echo "status $1"
  [ "$1" = 0 ] || exit 0
}

# holds_only FOLDER NAME...: the client would not get any other file.
holds_only() {
  folder=$1
  shift
  for path in "$folder"/*; do
    [ -e "$path" ] || continue
    for name in "$@"; do
      [ "$path" != "$folder/$name" ] || continue 2
    done
    give_up unexpected "${path#"$mirror"}"
  done
}
