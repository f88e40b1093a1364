/* Running a session's steps, and the two steps that know nothing of HTTP. */
#include "launcher/helpers/proxy/session.h"

enum {
	/* After this many steps the other sessions have their turn. */
	STEPS_IN_A_TURN = 32,
	LINGER_MS = 2000,
};

static void resume_soon(struct session *session)
{
	evtimer_add(session->resume, &(struct timeval){ 0 });
}

static void run_steps(evutil_socket_t fd, short events, void *userdata)
{
	struct session *session = userdata;
	struct proxy *proxy = session->proxy;
	int r = 1;

	(void)fd;
	(void)events;
	for (unsigned i = 0; r > 0 && i < STEPS_IN_A_TURN; i++) {
		r = session->step(session);
		proxy->moved |= r > 0;
	}
	if (r > 0)
		resume_soon(session);
	if (r > 0 || r == -EAGAIN)
		return;

	if (r < 0) {
		channel_reset(&session->client);
		channel_reset(&session->server);
	}
	session_free(session);
	proxy->session_ended(proxy);
}

static void expire(evutil_socket_t fd, short events, void *userdata)
{
	((struct session *)userdata)->expired = true;
	run_steps(fd, events, userdata);
}

struct session *session_new(struct proxy *proxy, int client, step_fn *step)
{
	struct session *session = malloc(sizeof(*session));

	if (!session) {
		close(client);
		return NULL;
	}
	*session = (struct session){
		.proxy = proxy,
		.waker = { proxy->base, run_steps, session },
		.step = step,
		.resume = evtimer_new(proxy->base, run_steps, session),
		.deadline = evtimer_new(proxy->base, expire, session),
		.up = { .source = &session->client,
			.sink = &session->server,
			.spare_pipes = &proxy->spare_pipes },
		.down = { .source = &session->server,
			  .sink = &session->client,
			  .spare_pipes = &proxy->spare_pipes },
	};
	LIST_INSERT_HEAD(&proxy->sessions, session, link);
	proxy->session_count++;

	if (channel_open(&session->client, client, &session->waker) < 0 || !session->resume ||
	    !session->deadline) {
		session_free(session);
		return NULL;
	}
	resume_soon(session);
	return session;
}

void session_free(struct session *session)
{
	LIST_REMOVE(session, link);
	session->proxy->session_count--;
	if (session->resume)
		event_free(session->resume);
	if (session->deadline)
		event_free(session->deadline);
	flow_clear(&session->up, false);
	flow_clear(&session->down, false);
	channel_close(&session->client);
	channel_close(&session->server);
	channel_close(&session->dial.question);
	http_head_clear(&session->request);
	free(session);
}

void session_set_deadline(struct session *session, unsigned ms)
{
	session->expired = false;
	evtimer_del(session->deadline);
	if (ms > 0)
		event_add(session->deadline,
			  &(struct timeval){ ms / 1000, (suseconds_t)(ms % 1000) * 1000 });
}

int session_go(struct session *session, step_fn *step)
{
	session->step = step;
	return 1;
}

/* To close with input unread would reset the connection, and could take our last words with it. */
static int linger(struct session *session)
{
	char ignored[16 << 10];

	if (session->expired)
		return 0;

	ssize_t size = channel_read(&session->client, ignored, sizeof(ignored));
	return size > 0 ? 1 : size == -EAGAIN ? -EAGAIN : 0;
}

int session_farewell(struct session *session)
{
	channel_close(&session->server);

	int r = flow_flush(&session->down);
	if (r < 0)
		return r;
	channel_finish(&session->client);
	session_set_deadline(session, LINGER_MS);
	return session_go(session, linger);
}

/* A side that no longer reads may still have last words, so that ends only this direction. */
static int carry(struct flow *flow)
{
	if (flow->sink_failed || http_body_is_done(&flow->body))
		return 0;

	int r = flow_move(flow);
	if (r == 0)
		channel_finish(flow->sink);
	return flow->sink_failed ? 0 : r;
}

static int carry_both_ways(struct session *session)
{
	int up = carry(&session->up);
	if (up < 0 && up != -EAGAIN)
		return up;

	int down = carry(&session->down);
	if (down < 0 && down != -EAGAIN)
		return down;

	if (up > 0 || down > 0)
		return 1;
	if (up < 0 || down < 0)
		return -EAGAIN;
	return session->up.sink_failed ? session_go(session, session_farewell) : 0;
}

int session_tunnel(struct session *session)
{
	session->up.body = session->down.body = (struct http_body){ .state = BODY_UNTIL_CLOSE };
	return session_go(session, carry_both_ways);
}
