# The container `init-inputs`. It runs in the step's image as the step's user, and depends only on the static busybox.
#
# `init` writes these files to $root:
#   ancestors/N/list    NUL-separated: the input's tree, the path of its link, and its ancestors, outermost first
#   copies/N/directory  a symlink to a directory whose entries belong in its parent, and which any user can delete
#   copies/N/modes/I-M  NUL-separated paths, relative to that parent, whose mode was M before `init` added permissions
set -e
umask 0
busybox=${0%/*}/busybox
root=${0%/*/*}
exec 2>/dev/termination-log

copy_as_owner() { # copy_as_owner COPY
  local directory entry list
  directory=$("$busybox" readlink "$1/directory")
  cd "${directory%/*}"
  # Succeeds only for root, which can then move the entries. Its `cp -a` would preserve the previous owner.
  "$busybox" chown -hR "$("$busybox" id -u):$("$busybox" id -g)" "$directory" 2>/dev/null || true
  for entry in "$directory"/* "$directory"/.[!.]* "$directory"/..?*; do
    [ -e "$entry" ] || [ -L "$entry" ] || continue
    if [ -O "$directory" ] && [ ! -e "${entry##*/}" ]; then "$busybox" mv "$entry" . && continue; fi
    "$busybox" cp -af "$entry" . 2>"$1/errors" && continue
    "$busybox" grep -v "can't preserve" "$1/errors" >&2
    exit 64
  done
  "$busybox" rm -rf "$directory"
  for list in "$1"/modes/*; do
    [ ! -e "$list" ] || "$busybox" xargs -0 "$busybox" chmod "${list##*-}" <"$list"
  done
}

# True if a mount at $1 would hide no file of the image, and the step cannot write to $1 without it.
needs_mount() {
  if [ ! -e "$1" ]; then [ ! -L "$1" ] && [ -x "${1%/*}/" ]; return; fi
  [ -d "$1" ] && [ -r "$1" ] && [ ! -w "$1" ] && [ -z "$("$busybox" ls -A "$1/")" ]
}

link_ancestor() { # link_ancestor N <LIST
  local tree link ancestor
  IFS='' read -r -d '' tree
  IFS='' read -r -d '' link
  while IFS='' read -r -d '' ancestor; do
    needs_mount "$ancestor" || continue
    "$busybox" rmdir "$root/$link" "$root/sources/ancestor-$1"
    "$busybox" ln -s "$ancestor" "$root/$link"
    "$busybox" ln -s "../$tree$ancestor" "$root/sources/ancestor-$1"
    break
  done
}

for copy in "$root"/copies/*; do
  [ ! -e "$copy" ] || copy_as_owner "$copy"
done
for input in "$root"/ancestors/*; do
  [ ! -e "$input" ] || link_ancestor "${input##*/}" <"$input/list"
done
