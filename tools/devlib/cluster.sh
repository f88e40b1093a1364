# shellcheck shell=bash disable=SC2154
# What the tests of packaging/Containerfile and packaging/kubernetes need.

# Prints their prefix. Debian's nginx and Prometheus would each start a service on this machine.
install_cluster_tools() {
	local program prefix
	program=$(conda_program kube-apiserver kubernetes-server kubernetes-client etcd nginx) || return
	prefix=${program%/bin/*}
	if [[ ! -x $prefix/bin/promtool ]]; then
		say "unpacking promtool in $prefix"
		(cd "$prefix" && quietly apt-get download prometheus &&
			dpkg-deb --fsys-tarfile prometheus_*.deb |
			tar --extract --strip-components=2 ./usr/bin/promtool && rm prometheus_*.deb) || return
	fi
	echo "$prefix"
}

# The libraries behind the packages that the build needs.
runtime_libraries() {
	local package
	for package in ${packages[build]}; do
		[[ $package == *-dev ]] && dpkg-query -W -f '${Depends}\n' "$package"
	done | tr ',' '\n' | awk '/^ *z?lib/ && $1 !~ /-dev/ { print $1 }' | sort -u
}

# Prints the path of an archive of Debian that stands in for the Containerfile's base. Tests have no
# network, so it has no package sources, and holds what the Containerfile would download.
make_base_image() {
	local wanted archive release
	release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
	wanted=$(runtime_libraries | paste -sd,),bubblewrap,git,ca-certificates,tini
	archive=$cache/base-$(cksum <<<"$release $wanted" | cut -d' ' -f1).tar
	if [[ ! -e $archive ]]; then
		say "making a base image in $archive"
		mkdir -p "$cache"
		# shellcheck disable=SC2016
		quietly mmdebstrap --variant=apt --format=tar "--include=$wanted" \
			--dpkgopt=force-unsafe-io '--dpkgopt=path-exclude=/usr/share/locale/*' \
			'--customize-hook=: >"$1/etc/apt/sources.list"' "$release" "$archive.part" || return
		mv "$archive.part" "$archive"
	fi
	echo "$archive"
}
