/* Sockets and TLS behind one-shot events. */
#include "launcher/helpers/proxy/channel.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "common/address.h"
#include "launcher/helpers/proxy/system.h"

int channel_open(struct channel *channel, int fd, const struct waker *waker)
{
	if (fd < 0)
		return fd;

	*channel = (struct channel){
		.is_open = true,
		.fd = fd,
		.readable = event_new(waker->base, fd, EV_READ, waker->callback, waker->userdata),
		.writable = event_new(waker->base, fd, EV_WRITE, waker->callback, waker->userdata),
	};
	if (!channel->readable || !channel->writable || evutil_make_socket_nonblocking(fd) < 0) {
		channel_close(channel);
		return -ENOMEM;
	}
	/* The two ends have already decided what to send together. */
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return 0;
}

void channel_close(struct channel *channel)
{
	if (!channel->is_open)
		return;
	if (channel->readable)
		event_free(channel->readable);
	if (channel->writable)
		event_free(channel->writable);
	SSL_free(channel->tls);
	close(channel->fd);
	*channel = (struct channel){ 0 };
}

void channel_reset(struct channel *channel)
{
	const struct linger at_once = { .l_onoff = 1, .l_linger = 0 };

	if (channel->is_open)
		setsockopt(channel->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
	channel_close(channel);
}

static int await(struct event *event)
{
	return event_add(event, NULL) < 0 ? -ENOMEM : -EAGAIN;
}

static bool is_awaited(const struct event *event)
{
	return event_pending(event, EV_READ | EV_WRITE, NULL);
}

/* What a system call's @result means to our caller. */
static ssize_t plain_result(ssize_t result, struct event *event)
{
	if (result >= 0)
		return result;
	return errno == EAGAIN || errno == EINTR ? await(event) : negative_errno();
}

static int tls_result(struct channel *channel, int result)
{
	int error = SSL_get_error(channel->tls, result);

	if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
		return await(error == SSL_ERROR_WANT_READ ? channel->readable : channel->writable);
	if (error == SSL_ERROR_ZERO_RETURN)
		return 0;
	return error == SSL_ERROR_NONE ? result : -EPROTO;
}

int channel_connect(struct channel *channel, const struct ip_address *address, uint16_t port)
{
	struct sockaddr_storage name;
	socklen_t size = address_to_socket(address, port, &name);

	if (connect(channel->fd, (struct sockaddr *)&name, size) == 0)
		return 0;
	if (errno != EINPROGRESS)
		return negative_errno();
	return event_add(channel->writable, NULL) < 0 ? -ENOMEM : 0;
}

int channel_connected(struct channel *channel)
{
	int error = 0;

	if (is_awaited(channel->writable))
		return -EAGAIN;
	if (getsockopt(channel->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) }) <
	    0)
		return negative_errno();
	return -error;
}

ssize_t channel_read(struct channel *channel, void *data, size_t size)
{
	if (channel->tls) {
		ERR_clear_error();
		return tls_result(channel, SSL_read(channel->tls, data, (int)size));
	}
	if (is_awaited(channel->readable))
		return -EAGAIN;
	return plain_result(read(channel->fd, data, size), channel->readable);
}

ssize_t channel_write(struct channel *channel, const void *data, size_t size)
{
	if (channel->tls) {
		ERR_clear_error();
		int r = tls_result(channel, SSL_write(channel->tls, data, (int)size));
		return r == 0 ? -EPIPE : r;
	}
	if (is_awaited(channel->writable))
		return -EAGAIN;
	return plain_result(write(channel->fd, data, size), channel->writable);
}

ssize_t channel_read_to_pipe(struct channel *channel, int pipe, size_t size)
{
	if (is_awaited(channel->readable))
		return -EAGAIN;
	return plain_result(bulk_move(channel->fd, pipe, size), channel->readable);
}

ssize_t channel_write_from_pipe(struct channel *channel, int pipe, size_t size)
{
	if (is_awaited(channel->writable))
		return -EAGAIN;
	return plain_result(bulk_move(pipe, channel->fd, size), channel->writable);
}

void channel_finish(struct channel *channel)
{
	if (channel->tls)
		SSL_shutdown(channel->tls);
	else
		shutdown(channel->fd, SHUT_WR);
}

SSL_CTX *tls_context_new(void)
{
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());

	if (!context || !SSL_CTX_set_default_verify_paths(context) ||
	    !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION)) {
		SSL_CTX_free(context);
		return NULL;
	}
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_mode(context,
			 SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
	/* Many servers just hang up. A body with a length or with chunks is still held to them. */
	SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
	return context;
}

static bool tls_begin(struct channel *channel, SSL_CTX *context, const struct endpoint *host)
{
	SSL *tls = channel->tls = SSL_new(context);

	if (!tls || !SSL_set_fd(tls, channel->fd))
		return false;
	if (host->is_address)
		return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host->host);
	SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	return SSL_set_tlsext_host_name(tls, host->host) && SSL_set1_host(tls, host->host);
}

int channel_handshake(struct channel *channel, SSL_CTX *context, const struct endpoint *host,
		      struct sbx_error *err)
{
	if (!channel->tls && (!context || !tls_begin(channel, context, host)))
		return error_set(err, -EPROTO, "cannot set TLS up");

	ERR_clear_error();
	int r = tls_result(channel, SSL_connect(channel->tls));
	if (r > 0)
		return 0;
	if (r == -EAGAIN)
		return r;

	long verdict = SSL_get_verify_result(channel->tls);
	if (verdict != X509_V_OK)
		return error_set(err, -EPROTO,
				 "its certificate is not trusted (%s); SSL_CERT_FILE, set for sbx, "
				 "can name another authority",
				 X509_verify_cert_error_string(verdict));

	const char *reason = ERR_reason_error_string(ERR_peek_error());
	return error_set(err, -EPROTO, "TLS failed: %s", reason ? reason : "it hung up");
}
