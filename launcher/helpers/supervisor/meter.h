/* What the processes of one command use, read from the /proc of its pid namespace. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* All are 0 for what vanishes meanwhile. init itself is left out. */

/* Processes and threads. */
uint64_t meter_tasks(int proc_fd);
/* Of the living, and of those that were waited for. */
uint64_t meter_cpu_ms(int proc_fd);

/*
 * Memory in use, with /dev/shm and @unlinked_bytes of files, and without the page cache. A page
 * that processes share counts for each of them, unless that takes the sum over @threshold: only
 * then is the slow count worth it. @init is as we see it, or 0.
 */
uint64_t meter_memory(int proc_fd, pid_t init, uint64_t unlinked_bytes, uint64_t threshold);

/* Files that are open and have no name, which no walk of a directory finds. */
struct unlinked_files {
	uint64_t in_memory;
	uint64_t on_disk; /* on @device */
};

struct unlinked_files meter_unlinked_files(int proc_fd, dev_t device);

/* The pid, as we see it, of the process that open_process_watch() gave @fd for; 0 if unknown. */
pid_t meter_pid_of(int fd);
