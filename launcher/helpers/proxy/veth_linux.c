/*
 * The blocks are cut from 100.64.0.0/10, and the pair "sbxN" leads to block N. The sandbox's own
 * address is in block 0, on its loopback. The pair of a proxy that has died may last a moment
 * longer, so its successor takes the first block that is free.
 */
#include "launcher/helpers/proxy/veth_linux.h"

#include <net/if.h>

#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "common/clock.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/helpers/proxy/gateway.h"

enum {
	NETWORK = 100 << 24 | 64 << 16,
	BLOCK_COUNT = 1 << (22 - GATEWAY_BLOCK_BITS),
	SANDBOX_ADDRESS = NETWORK + 1,

	LOOPBACK_INDEX = 1,
	FAR_END_INDEX = 1000,
	NEAR_END_INDEX = 1000, /* plus the block's number */
	LARGE_MTU = 65520,
	CARRIER_WAIT_MS = 5000,
};

/* A netlink request is built in a buffer. Each part starts at a multiple of four. */

static void append_padded(struct buffer *request, const void *data, size_t size)
{
	buffer_append(request, data, size);
	buffer_append(request, "\0\0\0", NLMSG_ALIGN(size) - size);
}

static void add_attribute(struct buffer *request, uint16_t type, const void *data, size_t size)
{
	const struct rtattr head = { (uint16_t)RTA_LENGTH(size), type };

	buffer_append(request, &head, sizeof(head));
	append_padded(request, data, size);
}

static void add_number(struct buffer *request, uint16_t type, uint32_t number)
{
	add_attribute(request, type, &number, sizeof(number));
}

/* Makes all that @request holds the content of one attribute. */
static void wrap(struct buffer *request, uint16_t type)
{
	struct buffer outer = { .failed = request->failed };

	add_attribute(&outer, type, request->data, request->size);
	buffer_clear(request);
	*request = outer;
}

/* Sends @fixed and then @attributes, and returns the kernel's answer. */
static int ask(int netlink, uint16_t type, uint16_t flags, const void *fixed, size_t size,
	       const struct buffer *attributes)
{
	const struct nlmsghdr head = {
		.nlmsg_len = (uint32_t)(NLMSG_SPACE(size) + attributes->size),
		.nlmsg_type = type,
		.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags,
	};
	_cleanup_buffer_ struct buffer request = { .failed = attributes->failed };
	struct {
		struct nlmsghdr head;
		struct nlmsgerr body;
	} answer = { 0 };

	append_padded(&request, &head, sizeof(head));
	append_padded(&request, fixed, size);
	if (attributes->size > 0)
		buffer_append(&request, attributes->data, attributes->size);
	if (request.failed)
		return -ENOMEM;
	if (send(netlink, request.data, request.size, 0) < 0 ||
	    recv(netlink, &answer, sizeof(answer), 0) < 0)
		return negative_errno();
	return answer.head.nlmsg_type == NLMSG_ERROR ? answer.body.error : -EPROTO;
}

/* Both ends have one hardware address, so a packet finds the other end without ARP. */
static void describe_end(struct buffer *out, const char *name)
{
	static const uint8_t hardware_address[] = { 0x02, 's', 'b', 'x', 0, 1 };

	add_attribute(out, IFLA_IFNAME, name, strlen(name) + 1);
	add_attribute(out, IFLA_ADDRESS, hardware_address, sizeof(hardware_address));
	add_number(out, IFLA_MTU, LARGE_MTU);
	add_number(out, IFLA_NUM_TX_QUEUES, 1);
	add_number(out, IFLA_NUM_RX_QUEUES, 1);
}

/* The far end goes into the caller's namespace. */
static int add_pair(int near, const char *name, int index)
{
	const struct ifinfomsg near_end = { .ifi_index = index };
	const struct ifinfomsg far_end = { .ifi_index = FAR_END_INDEX };
	_cleanup_buffer_ struct buffer attributes = { 0 };

	append_padded(&attributes, &far_end, sizeof(far_end));
	describe_end(&attributes, name);
	add_number(&attributes, IFLA_NET_NS_PID, (uint32_t)getpid());
	wrap(&attributes, VETH_INFO_PEER);
	wrap(&attributes, IFLA_INFO_DATA);
	add_attribute(&attributes, IFLA_INFO_KIND, "veth", sizeof("veth"));
	wrap(&attributes, IFLA_LINKINFO);
	describe_end(&attributes, name);
	return ask(near, RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, &near_end, sizeof(near_end),
		   &attributes);
}

static int set_flags(int netlink, int index, unsigned flags)
{
	const struct ifinfomsg link = { .ifi_index = index,
					.ifi_flags = flags,
					.ifi_change = flags };

	return ask(netlink, RTM_SETLINK, 0, &link, sizeof(link), &(struct buffer){ 0 });
}

static int raise_end(int netlink, int index)
{
	const struct ifinfomsg link = { .ifi_index = index };
	_cleanup_buffer_ struct buffer attributes = { 0 };

	add_attribute(&attributes, IFLA_INET6_ADDR_GEN_MODE, &(uint8_t){ IN6_ADDR_GEN_MODE_NONE },
		      1);
	wrap(&attributes, AF_INET6);
	wrap(&attributes, IFLA_AF_SPEC);
	/* It fails on a kernel without IPv6, where no address would be made anyway. */
	ask(netlink, RTM_SETLINK, 0, &link, sizeof(link), &attributes);
	return set_flags(netlink, index, IFF_UP | IFF_NOARP);
}

/* The end that was raised first drops packets until a kernel thread has seen its carrier. */
static int await_carrier(int netlink, struct ifreq *end)
{
	for (uint64_t deadline = monotonic_ms() + CARRIER_WAIT_MS;; sleep_ms(1)) {
		if (ioctl(netlink, SIOCGIFFLAGS, end) < 0)
			return negative_errno();
		if (end->ifr_flags & IFF_RUNNING)
			return 0;
		if (monotonic_ms() >= deadline)
			return -ETIMEDOUT;
	}
}

static int add_loopback_address(int netlink, uint8_t family, const void *bytes, uint8_t size)
{
	const struct ifaddrmsg address = { .ifa_family = family,
					   .ifa_prefixlen = (uint8_t)(size * 8),
					   .ifa_index = LOOPBACK_INDEX };
	_cleanup_buffer_ struct buffer attributes = { 0 };

	add_attribute(&attributes, IFA_LOCAL, bytes, size);

	int r = ask(netlink, RTM_NEWADDR, NLM_F_CREATE | NLM_F_EXCL, &address, sizeof(address),
		    &attributes);
	return r == -EEXIST ? 0 : r;
}

static int add_sandbox_addresses(int near)
{
	static const uint8_t link_local[16] = { 0xfe, 0x80, [15] = 1 };

	/* With an IPv4 address alone, AI_ADDRCONFIG would drop ::1 from "localhost". */
	add_loopback_address(near, AF_INET6, link_local, sizeof(link_local));
	return add_loopback_address(near, AF_INET, &(uint32_t){ htonl(SANDBOX_ADDRESS) }, 4);
}

/* Routes the block at @address. A route to the loopback makes the whole block local. */
static int add_route(int netlink, uint32_t address, int index)
{
	bool local = index == LOOPBACK_INDEX;
	const struct rtmsg route = {
		.rtm_family = AF_INET,
		.rtm_dst_len = 32 - GATEWAY_BLOCK_BITS,
		.rtm_table = local ? RT_TABLE_LOCAL : RT_TABLE_MAIN,
		.rtm_protocol = RTPROT_STATIC,
		.rtm_scope = local ? RT_SCOPE_HOST : RT_SCOPE_LINK,
		.rtm_type = local ? RTN_LOCAL : RTN_UNICAST,
	};
	_cleanup_buffer_ struct buffer attributes = { 0 };

	add_number(&attributes, RTA_DST, htonl(address));
	add_number(&attributes, RTA_OIF, (uint32_t)index);
	return ask(netlink, RTM_NEWROUTE, NLM_F_CREATE, &route, sizeof(route), &attributes);
}

static int connect_ends(int near, int far, struct ifreq *end, int near_index, uint32_t block)
{
	int r = raise_end(near, near_index);
	if (r >= 0)
		r = raise_end(far, FAR_END_INDEX);
	if (r >= 0)
		r = set_flags(far, LOOPBACK_INDEX, IFF_UP);
	if (r >= 0)
		r = add_sandbox_addresses(near);
	if (r >= 0)
		r = add_route(far, block, LOOPBACK_INDEX);
	if (r >= 0)
		r = add_route(far, NETWORK, FAR_END_INDEX);
	if (r >= 0)
		r = await_carrier(near, end);
	return r < 0 ? r : add_route(near, block, near_index);
}

static int open_netlink(void)
{
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

	return fd < 0 ? negative_errno() : fd;
}

int veth_enter_new_network(uint32_t *ret_block, struct sbx_error *err)
{
	struct ifreq end = { 0 };
	int number = 0, r;

	_cleanup_close_ int near = open_netlink();
	_cleanup_close_ int far = near < 0		      ? near
				  : unshare(CLONE_NEWNET) < 0 ? negative_errno()
							      : open_netlink();
	if (far < 0)
		return error_errno(err, far, "cannot make a network namespace");

	/* A block is taken for as long as its pair exists. */
	do {
		snprintf(end.ifr_name, sizeof(end.ifr_name), "sbx%d", ++number);
		r = add_pair(near, end.ifr_name, NEAR_END_INDEX + number);
	} while (r == -EEXIST && number + 1 < BLOCK_COUNT);
	if (r == -EOPNOTSUPP)
		return error_set(err, r, "the kernel has no veth devices; run `modprobe veth`");

	uint32_t block = NETWORK + ((uint32_t)number << GATEWAY_BLOCK_BITS);
	if (r >= 0)
		r = connect_ends(near, far, &end, NEAR_END_INDEX + number, block);
	if (r < 0)
		return error_errno(err, r, "cannot set up a veth pair");
	*ret_block = block;
	return 0;
}
