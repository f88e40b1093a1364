/* getaddrinfo() on a thread that shares nothing with the rest of the proxy but a pipe. */
#include "launcher/helpers/proxy/resolver.h"

#include <limits.h>
#include <netdb.h>
#include <pthread.h>
#include <string.h>

#include "common/address.h"
#include "common/file.h"
#include "common/platform.h"

_Static_assert(sizeof(struct resolver_answer) <= _POSIX_PIPE_BUF, "an answer is written whole");

struct question {
	int answer_fd;
	char name[];
};

static void *answer_question(void *userdata)
{
	_cleanup_free_ struct question *question = userdata;
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct resolver_answer answer;
	struct addrinfo *found = NULL;

	memset(&answer, 0, sizeof(answer));
	answer.error = getaddrinfo(question->name, NULL, &hints, &found);
	if (answer.error == 0) {
		for (const struct addrinfo *at = found; at && answer.count < RESOLVER_ADDRESS_LIMIT;
		     at = at->ai_next)
			answer.count +=
				address_from_socket(at->ai_addr, &answer.addresses[answer.count]);
		freeaddrinfo(found);
	}
	write_all(question->answer_fd, &answer, sizeof(answer));
	close(question->answer_fd);
	return NULL;
}

int resolver_ask(const char *name)
{
	size_t size = strlen(name) + 1;
	_cleanup_free_ struct question *question = malloc(sizeof(*question) + size);
	pthread_t thread;
	int ends[2];

	int r = question ? open_pipe(ends) : -ENOMEM;
	if (r < 0)
		return r;
	question->answer_fd = ends[1];
	memcpy(question->name, name, size);

	if (pthread_create(&thread, NULL, answer_question, question) != 0) {
		close(ends[0]);
		close(ends[1]);
		return -ENOMEM;
	}
	question = NULL;
	pthread_detach(thread);
	return ends[0];
}
