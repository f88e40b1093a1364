/* A trace's file: whatever it holds, what is handed out is whole records, and each only once. */
#include <string.h>

#include "common/file.h"
#include "fs/fuse/trace.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(trace_freep) struct trace *trace = trace_new(open_file_holding(data, size));
	_cleanup_buffer_ struct buffer records = { 0 }, next = { 0 };

	fuzz_check(trace && buffer_append(&records, data, size) == 0);
	for (size_t at = 0; at < size; at += strlen(records.data + at) + 1)
		if (records.data[at])
			trace_follow(trace, (enum access)records.data[at], records.data + at + 1,
				     &next);

	fuzz_check(next.size <= size);
	for (size_t at = 0; at < next.size; at += strlen(next.data + at) + 1)
		fuzz_check(next.data[at] && next.data[next.size - 1] == '\0');
	trace_save(trace);
	return 0;
}
