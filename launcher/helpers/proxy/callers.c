/*
 * The requests that sbx itself sends; see ipc/proxy.h.
 *
 * Each command has a port and a router of its own, since secrets and the host's proxy variables
 * come from its caller. When it hangs up its port closes, but its connections go on while bytes
 * still move: what it wrote just before it exited may be waiting in a socket.
 */
#include "common/platform.h"
#include "launcher/helpers/proxy/proxy.h"

enum {
	/* For the rest of a request whose sender was suspended half way. */
	REQUEST_WAIT_SECONDS = 5,
};

struct caller *caller_hold(struct caller *caller)
{
	caller->references++;
	return caller;
}

static void close_request(struct caller *caller)
{
	if (!caller->request)
		return;

	int fd = event_get_fd(caller->request);
	event_free(TAKE_PTR(caller->request));
	close(fd);
}

static void caller_free(struct caller *caller)
{
	LIST_REMOVE(caller, link);
	close_request(caller);
	if (caller->listener)
		listener_free(caller->listener);
	if (caller->drain)
		event_free(caller->drain);
	router_clear(&caller->router);
	SSL_CTX_free(caller->tls);
	proxy_setup_clear(&caller->setup);
	free(caller);
}

void caller_put(struct caller *caller)
{
	if (--caller->references == 0)
		caller_free(caller);
}

struct caller *callers_newest(const struct proxy *proxy)
{
	struct caller *caller = LIST_FIRST(&proxy->callers);

	while (!caller->is_serving)
		caller = LIST_NEXT(caller, link);
	return caller;
}

bool callers_agree(const struct caller *caller, const struct endpoint *host)
{
	const struct caller *other;

	LIST_FOREACH(other, &caller->proxy->callers, link)
		if (other->is_serving && host_secrets_differ(&caller->setup.host_secrets,
							     &other->setup.host_secrets, host))
			return false;
	return true;
}

static void check_drain(evutil_socket_t fd, short events, void *userdata)
{
	struct caller *caller = caller_hold(userdata);
	struct proxy_connection *conn = LIST_FIRST(&caller->proxy->connections), *next;

	(void)fd;
	(void)events;
	for (; conn && !caller->made_progress; conn = next) {
		next = LIST_NEXT(conn, link);
		if (conn->caller == caller && !conn->through_gateway)
			connection_cut(conn);
	}
	if (!caller->made_progress)
		event_del(caller->drain);
	caller->made_progress = false;
	caller_put(caller);
}

static struct caller *caller_new(struct proxy *proxy)
{
	struct caller *caller = malloc(sizeof(*caller));

	if (!caller)
		return NULL;
	*caller = (struct caller){
		.proxy = proxy,
		.references = 1,
		.drain = event_new(proxy->base, -1, EV_PERSIST, check_drain, caller),
	};
	LIST_INSERT_HEAD(&proxy->callers, caller, link);
	if (caller->drain)
		return caller;
	caller_free(caller);
	return NULL;
}

static void caller_end(struct caller *caller)
{
	if (caller->listener) {
		listener_accept(caller->listener);
		listener_free(caller->listener);
	}
	proxy_log_traffic(caller->proxy);
	close_request(caller);
	caller->is_serving = caller->made_progress = false;
	event_add(caller->drain, &(struct timeval){ .tv_sec = DRAIN_IDLE_SECONDS });
	caller_put(caller);
}

/* For a @caller that has its setup. */
static int start_routing(struct caller *caller, struct sbx_error *err)
{
	int r = router_init(&caller->router, &caller->setup, err);
	if (r >= 0)
		r = router_set_rules(&caller->router, &caller->proxy->sandbox.allow_hosts, err);
	caller->is_serving = r >= 0;
	return r;
}

static int serve_command(struct caller *caller, struct message *request, json_t *reply,
			 struct sbx_error *err)
{
	int r = request->fds.count == 1
			? proxy_setup_decode(request->body, &caller->setup, err)
			: error_set(err, -EBADMSG, "the proxy was sent no port to serve");
	if (r >= 0)
		r = intercept_set_up(caller->proxy, &caller->setup, reply, err);
	if (r < 0)
		return r;

	caller->listener = listener_new(caller->proxy, take_fd(&request->fds.items[0]),
					(struct listener){ .caller = caller });
	return caller->listener ? start_routing(caller, err) : error_oom(err);
}

/* A router that fails is left with no rule, so nothing stays allowed by mistake. */
static int replace_rules(struct proxy *proxy, const json_t *hosts, struct sbx_error *err)
{
	struct strv *allow_hosts = &proxy->sandbox.allow_hosts;
	struct caller *caller;

	strv_clear(allow_hosts);
	int r = json_read_bytes_list(hosts, allow_hosts) < 0 ? error_oom(err) : 0;

	LIST_FOREACH(caller, &proxy->callers, link) {
		int set = router_set_rules(&caller->router, allow_hosts, r < 0 ? NULL : err);

		r = r < 0 ? r : set;
	}
	for (struct proxy_connection *conn = LIST_FIRST(&proxy->connections), *next; conn;
	     conn = next) {
		next = LIST_NEXT(conn, link);
		if (!connect_is_still_allowed(conn))
			connection_cut(conn);
	}
	return r;
}

/* The proxy variables work without a gateway, so its failure is only passed on. */
static int follow_rules(struct caller *caller, json_t *reply, struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error cause = SBX_ERROR_INIT;

	if (gateway_follow_rules(caller->proxy, &caller->router, &cause) < 0 &&
	    json_object_set_new(reply, "no_gateway", json_text(sbx_error_message(&cause))) < 0)
		return error_oom(err);
	return 0;
}

/* Returns whether the connection stays open. */
static bool answer(struct caller *caller, int socket)
{
	_cleanup_error_ struct sbx_error error = SBX_ERROR_INIT;
	_cleanup_(message_clear) struct message request = { 0 };
	_cleanup_json_ json_t *reply = json_object();

	if (message_receive(socket, &request, NULL) < 0)
		return false;

	const json_t *hosts = json_object_get(request.body, "allow_hosts");
	int r = hosts ? replace_rules(caller->proxy, hosts, &error)
		      : serve_command(caller, &request, reply, &error);
	if (r >= 0)
		r = follow_rules(caller, reply, &error);
	if (r < 0) {
		message_send_error(socket, &error);
		return false;
	}
	return message_send(socket, reply, NULL, 0) >= 0 && caller->is_serving;
}

/* Nothing is read after the first request, so the connection is safe in any hands. */
static void handle_request(evutil_socket_t fd, short events, void *userdata)
{
	struct caller *caller = userdata;

	(void)events;
	if (caller->is_serving || !answer(caller, fd))
		caller_end(caller);
}

static void accept_request(evutil_socket_t fd, short events, void *userdata)
{
	const struct timeval patience = { .tv_sec = REQUEST_WAIT_SECONDS };
	struct proxy *proxy = userdata;

	(void)events;
	_cleanup_close_ int socket = accept_socket(fd);
	struct caller *caller = socket < 0 ? NULL : caller_new(proxy);
	if (!caller)
		return;

	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	caller->request =
		event_new(proxy->base, socket, EV_READ | EV_PERSIST, handle_request, caller);
	if (caller->request)
		socket = -1;
	if (!caller->request || event_add(caller->request, NULL) < 0)
		caller_free(caller);
}

int callers_start(struct proxy *proxy, struct proxy_setup *starter, struct sbx_error *err)
{
	struct caller *caller = caller_new(proxy);

	proxy->requests = event_new(proxy->base, proxy->sandbox.fds[PROXY_FD_REQUESTS],
				    EV_READ | EV_PERSIST, accept_request, proxy);
	if (!caller || !proxy->requests || event_add(proxy->requests, NULL) < 0)
		return error_oom(err);

	caller->setup = *starter;
	*starter = (struct proxy_setup){ 0 };

	int r = start_routing(caller, err);
	if (r >= 0)
		gateway_follow_rules(proxy, &caller->router, NULL);
	return r;
}

void callers_stop(struct proxy *proxy)
{
	for (struct caller *caller = LIST_FIRST(&proxy->callers), *next; caller; caller = next) {
		next = LIST_NEXT(caller, link);
		caller_free(caller);
	}
	if (proxy->requests)
		event_free(proxy->requests);
}
