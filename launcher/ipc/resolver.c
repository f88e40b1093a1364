/* Reads the one question of a query (RFC 1035), and nothing after it. */
#include "launcher/ipc/resolver.h"

#include "common/address.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/ipc/proxy.h"
#include "launcher/state/denials.h"

enum {
	DNS_PORT = 53,
	HEADER_SIZE = 12,
	LABEL_LIMIT = 63,
	TYPE_A = 1,
	TYPE_AAAA = 28,
	CLASS_INTERNET = 1,
	TTL_SECONDS = 60,

	/* In the header's third byte. */
	FLAG_RESPONSE = 0x80,
	OPCODE_MASK = 0x78,
	FLAG_AUTHORITATIVE = 0x04,
	FLAG_RECURSION_DESIRED = 0x01,
	/* In its fourth. */
	FLAG_RECURSION_AVAILABLE = 0x80,
	CODE_SERVER_FAILURE = 2,
	CODE_NO_SUCH_NAME = 3,
};

struct dns_question {
	char name[HOST_NAME_LIMIT + 2]; /* each label, and a dot after it */
	bool is_ambiguous;		/* a label holds a byte that @name cannot show */
	unsigned type, class;
	size_t size;
};

static unsigned read_u16(const uint8_t *bytes)
{
	return (unsigned)bytes[0] << 8 | bytes[1];
}

/* The first name of a message has nothing to point back to, so compression is refused. */
static int parse_question(const uint8_t *bytes, size_t size, struct dns_question *out)
{
	size_t at = 0;

	while (at < size && bytes[at] != 0) {
		const uint8_t *label = bytes + at + 1;
		size_t length = bytes[at], next = at + 1 + length;

		if (length > LABEL_LIMIT || next > size || next >= sizeof(out->name))
			return -EBADMSG;
		out->is_ambiguous |= memchr(label, '.', length) || memchr(label, '\0', length);
		memcpy(out->name + at, label, length);
		out->name[at + length] = '.';
		at = next;
	}
	out->size = at + 5;
	if (out->size > size)
		return -EBADMSG;
	out->type = read_u16(bytes + at + 1);
	out->class = read_u16(bytes + at + 3);
	return 0;
}

static int find_address(const struct dns_question *question, name_lookup *lookup, void *data,
			struct ip_address *ret)
{
	struct endpoint asked;

	/* Programs look addresses up in reverse unasked, and no rule could allow that. */
	if (question->is_ambiguous || question->class != CLASS_INTERNET ||
	    endpoint_parse(question->name, &asked, NULL) < 0 || asked.is_address ||
	    text_ends_with(asked.host, ".arpa"))
		return -ENOENT;
	/* No name has an IPv6 address. A C library asks for one even if /etc/hosts has the name. */
	if (question->type == TYPE_AAAA)
		return 0;
	if (!name_is_localhost(asked.host))
		return lookup(data, asked.host, ret);
	*ret = address_loopback(AF_INET);
	return 0;
}

int resolver_reply(const uint8_t *query, size_t size, name_lookup *lookup, void *data,
		   struct buffer *out)
{
	/* The question's name, by a pointer to it; the type, the class, the TTL and the length. */
	static const uint8_t record[] = {
		0xc0, HEADER_SIZE, 0, TYPE_A, 0, CLASS_INTERNET, 0, 0, 0, TTL_SECONDS, 0, 4,
	};
	struct dns_question question = { 0 };
	struct ip_address address = { 0 };

	if (size < HEADER_SIZE || (query[2] & (FLAG_RESPONSE | OPCODE_MASK)) ||
	    read_u16(query + 4) != 1 ||
	    parse_question(query + HEADER_SIZE, size - HEADER_SIZE, &question) < 0)
		return -EBADMSG;

	int r = find_address(&question, lookup, data, &address);
	bool has_record = r == 0 && question.type == TYPE_A;
	uint8_t code = r == 0 ? 0 : r == -ENOENT ? CODE_NO_SUCH_NAME : CODE_SERVER_FAILURE;
	const uint8_t header[HEADER_SIZE] = {
		query[0],
		query[1],
		FLAG_RESPONSE | FLAG_AUTHORITATIVE | (query[2] & FLAG_RECURSION_DESIRED),
		FLAG_RECURSION_AVAILABLE | code,
		[5] = 1,
		[7] = has_record,
	};

	buffer_append(out, header, sizeof(header));
	buffer_append(out, query + HEADER_SIZE, question.size);
	if (has_record) {
		buffer_append(out, record, sizeof(record));
		buffer_append(out, address.bytes + sizeof(address.bytes) - 4, 4);
	}
	return out->failed ? -ENOMEM : 0;
}

int resolver_open(const char *address)
{
	struct sockaddr_storage name;
	struct endpoint own;

	int r = endpoint_parse(address, &own, NULL);
	_cleanup_close_ int fd = r < 0 ? r : open_socket(AF_INET, SOCK_DGRAM);
	if (fd < 0)
		return fd;

	socklen_t size = address_to_socket(&own.address, DNS_PORT, &name);
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&name, size) < 0)
		return negative_errno();
	return take_fd(&fd);
}

int resolver_serve(int socket, name_lookup *lookup, void *data)
{
	_cleanup_buffer_ struct buffer reply = { 0 };
	uint8_t query[DNS_MESSAGE_LIMIT];
	struct sockaddr_storage peer;
	socklen_t peer_size = sizeof(peer);

	ssize_t size =
		recvfrom(socket, query, sizeof(query), 0, (struct sockaddr *)&peer, &peer_size);
	if (size < 0)
		return errno == EINTR ? 0 : negative_errno();
	if (resolver_reply(query, (size_t)size, lookup, data, &reply) == 0)
		sendto(socket, reply.data, reply.size, MSG_DONTWAIT, (struct sockaddr *)&peer,
		       peer_size);
	return 0;
}

int resolver_refuse(int denials_fd, const char *name)
{
	denials_record(denials_fd,
		       &(struct denial){ "net", "resolve", name, DENIAL_RULE_ALLOW_HOST });
	return -ENOENT;
}
