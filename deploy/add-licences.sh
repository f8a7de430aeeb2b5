#!/bin/sh
# Installs the licences of the executor image's programs in ROOTFS/usr/share/doc. Runs in the Dockerfile's build stage.
# Usage: add-licences.sh ROOTFS
set -eu
share_dir=$1/usr/share

libraries=$(find "$1" -type f -name '*.so*' -printf '*/%f\n' | xargs dpkg-query --search | cut -d: -f1)
packages=$(printf '%s\n' busybox-static git openssh-client $libraries | sort -u)
for package in $packages; do
  install -D -m 644 "/usr/share/doc/$package/copyright" "$share_dir/doc/$package/copyright"
done
cp -R /usr/share/common-licenses "$share_dir/"
install -D -m 644 /usr/local/LICENSE "$share_dir/doc/node/copyright"
install -D -m 644 LICENSE "$share_dir/doc/tiphys/copyright"
install -m 644 dist/executor/NOTICES.txt "$share_dir/doc/tiphys/"

cat >"$share_dir/doc/NOTICE" <<END
This image holds programs by others, unchanged. Their terms are in /usr/share/doc and /usr/share/common-licenses,
and those of the libraries that are bundled in the executor are in /usr/share/doc/tiphys/NOTICES.txt.

BusyBox (https://busybox.net), by Erik Andersen, Rob Landley, Denys Vlasenko and others, is under the GNU General Public
License, version 2. It is /opt/tiphys/busybox, which is also copied into the pods of steps to run the shim.

kubectl, by the Kubernetes Authors, is under the Apache License, version 2.0.

The source of each of these Debian packages is at the address beside it:

$(dpkg-query --show --showformat '${Package} https://snapshot.debian.org/package/${source:Package}/${source:Version}/\n' $packages)
END
