#!/bin/sh
# Installs the packages named as arguments, or with a lock the debs that it has for them.
set -eu

# The programs in that first directory spare dpkg some work. The hooks that go prepare questions and news, which nobody reads.
faster=/dev/msb-build/tmp/faster.conf
printf '%s\n' 'DPkg::Path "/dev/msb-build/path:/usr/sbin:/usr/bin:/sbin:/bin";' '#clear DPkg::Pre-Install-Pkgs;' >$faster

if [ -f /dev/msb-build/lock/debs ]; then
  debs=/dev/msb-build/apt/step
  /bin/sh /dev/msb-build/lock/apt-fetch.sh $debs
  # With no lists, apt only puts these in order.
  [ ! -s /dev/msb-build/lock/debs ] || DEBIAN_FRONTEND=noninteractive apt-get -q -o Dir::State::Lists=$debs -o Dir::Cache::Archives=$debs \
    -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -c $faster -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-unsafe-io \
    install --yes --no-install-recommends --allow-downgrades -- $debs/*.deb
  rm -rf $debs
  # Each of these is made at random, and is made again where it is needed.
  for made in /var/lib/dbus/machine-id /etc/machine-id; do [ -L $made ] || [ ! -s $made ] || : >$made; done
  rm -rf /etc/ssh/ssh_host_*_key /etc/ssh/ssh_host_*_key.pub /var/log/fontconfig.log /var/cache/fontconfig/* /var/cache/man/*
else
  # shellcheck source=images/build/apt-lists.sh
  . /dev/msb-build/lists/apt-lists.sh
  set -f
  # shellcheck disable=SC2046 # a package's name has no space
  cached apt-get -c $faster install --yes --no-install-recommends --allow-downgrades -- $(chosen "$@")
  set +f
fi

if [ -f /dev/msb-build/tmp/python-packages ]; then
  # A module that this Python cannot compile is one that its package does not use.
  xargs dpkg-query --listfiles </dev/msb-build/tmp/python-packages | grep -x '/usr/lib/python3/dist-packages/.*\.py' | LC_ALL=C sort |
    PYTHONDONTWRITEBYTECODE=1 PYTHONHASHSEED=0 /usr/bin/python3 -m compileall -qq -f -i - || true
fi

rm -rf /var/log/apt/* /var/log/dpkg.log /var/log/alternatives.log /var/cache/ldconfig/aux-cache \
  /var/cache/debconf/*-old /var/lib/dpkg/*-old
