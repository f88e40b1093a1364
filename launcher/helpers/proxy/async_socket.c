/* Sockets and TLS behind one-shot events. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "common/address.h"
#include "launcher/helpers/proxy/proxy.h"

int async_socket_open(struct async_socket *sock, int fd, const struct event *like)
{
	if (fd < 0)
		return fd;

	struct event_base *base = event_get_base(like);
	event_callback_fn callback = event_get_callback(like);
	*sock = (struct async_socket){
		.is_open = true,
		.fd = fd,
		.readable = event_new(base, fd, EV_READ, callback, event_get_callback_arg(like)),
		.writable = event_new(base, fd, EV_WRITE, callback, event_get_callback_arg(like)),
	};
	if (!sock->readable || !sock->writable || evutil_make_socket_nonblocking(fd) < 0) {
		async_socket_close(sock);
		return -ENOMEM;
	}
	/* The client and the server have already batched their writes; add no delay. */
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return 0;
}

void async_socket_close(struct async_socket *sock)
{
	if (!sock->is_open)
		return;
	if (sock->readable)
		event_free(sock->readable);
	if (sock->writable)
		event_free(sock->writable);
	SSL_free(sock->tls);
	close(sock->fd);
	*sock = (struct async_socket){ 0 };
}

void async_socket_reset(struct async_socket *sock)
{
	const struct linger at_once = { .l_onoff = 1, .l_linger = 0 };

	if (sock->is_open)
		setsockopt(sock->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
	async_socket_close(sock);
}

static int await(struct event *event)
{
	return event_add(event, NULL) < 0 ? -ENOMEM : -EAGAIN;
}

static bool is_awaited(const struct event *event)
{
	return event_pending(event, EV_READ | EV_WRITE, NULL);
}

/* Returns a system call's @result or -errno. If it would have blocked, waits for @event. */
static ssize_t plain_result(ssize_t result, struct event *event)
{
	if (result >= 0)
		return result;
	return errno == EAGAIN || errno == EINTR ? await(event) : negative_errno();
}

static int tls_result(struct async_socket *sock, int result)
{
	int error = SSL_get_error(sock->tls, result);

	if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
		return await(error == SSL_ERROR_WANT_READ ? sock->readable : sock->writable);
	if (error == SSL_ERROR_ZERO_RETURN)
		return 0;
	return error == SSL_ERROR_NONE ? result : -EPROTO;
}

int async_socket_connect(struct async_socket *sock, const struct ip_address *address, uint16_t port)
{
	struct sockaddr_storage name;
	socklen_t size = address_to_socket(address, port, &name);

	if (connect(sock->fd, (struct sockaddr *)&name, size) == 0)
		return 0;
	if (errno != EINPROGRESS)
		return negative_errno();
	return event_add(sock->writable, NULL) < 0 ? -ENOMEM : 0;
}

int async_socket_connected(struct async_socket *sock)
{
	int error = 0;

	if (is_awaited(sock->writable))
		return -EAGAIN;
	if (getsockopt(sock->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) }) < 0)
		return negative_errno();
	return -error;
}

static ssize_t count_received(const struct async_socket *sock, ssize_t size)
{
	if (sock->traffic && size > 0)
		sock->traffic->received += (uint64_t)size;
	return size;
}

static ssize_t count_sent(const struct async_socket *sock, ssize_t size)
{
	if (sock->traffic && size > 0)
		sock->traffic->sent += (uint64_t)size;
	return size;
}

ssize_t async_socket_read(struct async_socket *sock, void *data, size_t size)
{
	if (sock->tls) {
		ERR_clear_error();
		return count_received(sock, tls_result(sock, SSL_read(sock->tls, data, (int)size)));
	}
	if (is_awaited(sock->readable))
		return -EAGAIN;
	return count_received(sock, plain_result(read(sock->fd, data, size), sock->readable));
}

ssize_t async_socket_write(struct async_socket *sock, const void *data, size_t size)
{
	if (sock->tls) {
		ERR_clear_error();
		int r = tls_result(sock, SSL_write(sock->tls, data, (int)size));
		return r == 0 ? -EPIPE : count_sent(sock, r);
	}
	if (is_awaited(sock->writable))
		return -EAGAIN;
	return count_sent(sock, plain_result(write(sock->fd, data, size), sock->writable));
}

ssize_t async_socket_read_to_pipe(struct async_socket *sock, int pipe, size_t size)
{
	if (is_awaited(sock->readable))
		return -EAGAIN;
	return count_received(sock, plain_result(bulk_move(sock->fd, pipe, size), sock->readable));
}

ssize_t async_socket_write_from_pipe(struct async_socket *sock, int pipe, size_t size)
{
	if (is_awaited(sock->writable))
		return -EAGAIN;
	return count_sent(sock, plain_result(bulk_move(pipe, sock->fd, size), sock->writable));
}

void async_socket_end_writing(struct async_socket *sock)
{
	if (sock->tls)
		SSL_shutdown(sock->tls);
	else
		shutdown(sock->fd, SHUT_WR);
}

SSL_CTX *tls_context_new(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);

	if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION)) {
		SSL_CTX_free(context);
		return NULL;
	}
	SSL_CTX_set_mode(context,
			 SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
	/* Many servers just hang up. A body with a length or with chunks is still held to them. */
	SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
	return context;
}

SSL_CTX *tls_client_context_new(const char *authorities)
{
	SSL_CTX *context = tls_context_new(TLS_client_method());
	BIO *text = BIO_new_mem_buf(authorities ? authorities : "", -1);

	if (!context || !text || !SSL_CTX_set_default_verify_paths(context)) {
		SSL_CTX_free(context);
		BIO_free(text);
		return NULL;
	}
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);

	/* One that cannot be read is not trusted, and the request that needs it says so. */
	for (size_t left = SIZE_MAX; BIO_ctrl_pending(text) < left;) {
		left = BIO_ctrl_pending(text);
		X509 *certificate = PEM_read_bio_X509_AUX(text, NULL, NULL, NULL);

		if (certificate)
			X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate);
		X509_free(certificate);
	}
	BIO_free(text);
	return context;
}

int async_socket_begin_tls(struct async_socket *sock, SSL *tls, const struct buffer *early)
{
	sock->tls = tls;
	if (!tls || !SSL_set_fd(tls, sock->fd))
		return -ENOMEM;
	if (early->size == 0)
		return 0;

	BIO *ahead = BIO_new(BIO_f_buffer()), *socket = BIO_new_socket(sock->fd, BIO_NOCLOSE);
	if (!ahead || !socket ||
	    BIO_set_buffer_read_data(ahead, early->data, (long)early->size) <= 0) {
		BIO_free(ahead);
		BIO_free(socket);
		return -ENOMEM;
	}
	SSL_set0_rbio(tls, BIO_push(ahead, socket));
	return 0;
}

int async_socket_accept_tls(struct async_socket *sock)
{
	ERR_clear_error();
	int r = tls_result(sock, SSL_accept(sock->tls));

	return r > 0 ? 0 : r == 0 ? -EPIPE : r;
}

static bool tls_begin(struct async_socket *sock, SSL_CTX *context, const struct endpoint *host)
{
	SSL *tls = sock->tls = SSL_new(context);

	if (!tls || !SSL_set_fd(tls, sock->fd))
		return false;
	if (host->is_address)
		return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host->host);
	SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	return SSL_set_tlsext_host_name(tls, host->host) && SSL_set1_host(tls, host->host);
}

int async_socket_handshake(struct async_socket *sock, SSL_CTX *context, const struct endpoint *host,
			   struct sbx_error *err)
{
	if (!sock->tls && (!context || !tls_begin(sock, context, host)))
		return error_set(err, -EPROTO, "cannot set TLS up");

	ERR_clear_error();
	int r = tls_result(sock, SSL_connect(sock->tls));
	if (r > 0)
		return 0;
	if (r == -EAGAIN)
		return r;

	long verification = SSL_get_verify_result(sock->tls);
	if (verification != X509_V_OK)
		return error_set(err, -EPROTO,
				 "its certificate is not trusted (%s); SSL_CERT_FILE, set for sbx, "
				 "can name another authority",
				 X509_verify_cert_error_string(verification));

	const char *reason = ERR_reason_error_string(ERR_peek_error());
	return error_set(err, -EPROTO, "TLS failed: %s", reason ? reason : "it hung up");
}
