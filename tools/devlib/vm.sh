# shellcheck shell=bash disable=SC2154
# `tools/dev vm`: a stock Debian machine under qemu, for the tests in tests/vm. It is emulated, has
# no network card, and forgets all changes when it ends. ssh reaches it over a serial port for each
# of its two users.

vm_suite=bookworm
vm_packages=(
	linux-image-cloud-amd64 systemd-sysv dbus-user-session libpam-systemd apparmor openssh-server
	docker.io rootlesskit slirp4netns uidmap fuse-overlayfs podman btrfs-progs busybox-static curl
	iproute2 procps ca-certificates fuse3
)
vm_users=(root user)
vm_image=$cache/vm
vm_run=$root/build-vm # of the machine that is running

vm_ssh() { ssh -F "$vm_run/ssh_config" "$@"; }
vm_is_up() { [[ -s $vm_run/pid ]] && grep -qsF "$vm_run/pid" "/proc/$(<"$vm_run/pid")/cmdline"; }

# vm_download TAR PACKAGE...
vm_download() {
	say "installing Debian $vm_suite in $1; that takes some minutes"
	# shellcheck disable=SC2016
	quietly mmdebstrap --variant=apt --format=tar --dpkgopt=force-unsafe-io --include="${*:2}" \
		--dpkgopt='path-exclude=/usr/share/doc/*' --essential-hook='
			mkdir -p "$1/etc/initramfs-tools/conf.d" && cd "$1/etc/initramfs-tools"
			printf "%s\n" MODULES=list COMPRESS=gzip >conf.d/small
			printf "%s\n" virtio_pci virtio_blk ext4 >modules' \
		"$vm_suite" "$1.new"
	mv "$1.new" "$1"
}

# vm_build DEB: the image has what the package depends on, but not the package.
vm_build() {
	local depends tar
	read -ra depends < <(dpkg-deb --field "$1" Depends | sed 's/([^)]*)//g; s/|[^,]*//g; s/,//g')
	tar=$vm_image/$(cksum <<<"$vm_suite ${vm_packages[*]} ${depends[*]}" | cut -d' ' -f1).tar
	mkdir -p "$vm_image"
	if [[ ! -e $tar ]]; then
		rm -f "$vm_image"/*.tar
		vm_download "$tar" "${vm_packages[@]}" "${depends[@]}"
	fi
	[[ $vm_image/disk -nt $tar ]] && cmp -s tests/vm/make-disk "$vm_image/make-disk" && return

	say "making $vm_image/disk"
	[[ -e $vm_image/key ]] || ssh-keygen -q -t ed25519 -N '' -C '' -f "$vm_image/key"
	PATH=$PATH:/usr/sbin quietly fakeroot tests/vm/make-disk "$tar" "$vm_image" "${vm_users[@]}"
	cp tests/vm/make-disk "$vm_image"
}

vm_boot() {
	local user ports=()
	mkdir -p "$vm_run"
	for user in "${vm_users[@]}"; do
		ports+=(-chardev "socket,id=$user,path=$vm_run/$user.port,server=on,wait=off"
			-device "virtserialport,chardev=$user,name=$user")
	done
	cat >"$vm_run/ssh_config" <<END
ProxyCommand socat - "UNIX-CONNECT:$vm_run/%h.port"
ControlPath "$vm_run/%h.login"
IdentityFile "$vm_image/key"
IdentitiesOnly yes
BatchMode yes
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
LogLevel error
ConnectTimeout 900
END
	say "booting; the console goes to $vm_run/console"
	# With norandmaps, qemu need not translate a program again for each new address.
	qemu-system-x86_64 -accel tcg -smp 1 -m 2G -nic none -display none -daemonize \
		-pidfile "$vm_run/pid" -serial "file:$vm_run/console" \
		-kernel "$vm_image/vmlinuz" -initrd "$vm_image/initrd.img" \
		-append 'root=/dev/vda rw console=ttyS0 quiet mitigations=off norandmaps' \
		-drive "file=$vm_image/disk,format=raw,if=virtio,snapshot=on" \
		-device virtio-rng-pci -device virtio-serial-pci "${ports[@]}"
	for user in "${vm_users[@]}"; do
		vm_ssh -MNf -l "$user" "$user" >>"$vm_run/ssh.log" 2>&1 </dev/null ||
			die "cannot log in as $user; see $vm_run/ssh.log"
	done
}

vm_up() {
	local deb
	dev_deb >/dev/null
	deb=$(find build-deb -maxdepth 1 -name '*.deb' | sort -V | tail -n 1)
	if ! vm_is_up; then
		vm_build "$deb"
		vm_boot
	fi
	vm_ssh root 'cat >/tmp/sbx.deb && dpkg --install /tmp/sbx.deb >/dev/null' <"$deb"
}

vm_down() {
	vm_is_up || return 0
	kill "$(<"$vm_run/pid")"
	while vm_is_up; do sleep 0.1; done
}

vm_test() {
	vm_is_up || trap vm_down EXIT
	vm_up
	[[ $* == *tests/vm* ]] || set -- tests/vm "$@"
	SBX_TEST_SSH_CONFIG=$vm_run/ssh_config "$python" -m pytest -q -c tests/vm/pytest.ini \
		--rootdir tests/vm "$@"
}

dev_vm() {
	[[ $(uname -m) == x86_64 ]] || die "the machine is x86-64, and runs this computer's build"
	need vm
	case ${1-} in
	up) vm_up ;;
	down) vm_down ;;
	ssh) vm_ssh "${@:2}" ;;
	*) vm_test "$@" ;;
	esac
}
