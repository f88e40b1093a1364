/* Writing and checking the log's header and frames. */
#include "fs/layer/log.h"

#include <stdint.h>
#include <string.h>

#define MAGIC "sbxupper"

enum {
	MAGIC_SIZE = sizeof(MAGIC) - 1,
};

/* CRC-32C, four bits at a time. */
static uint32_t checksum(const char *data, size_t size)
{
	static const uint32_t steps[16] = {
		0x00000000, 0x105ec76f, 0x20bd8ede, 0x30e349b1, 0x417b1dbc, 0x5125dad3,
		0x61c69362, 0x7198540d, 0x82f63b78, 0x92a8fc17, 0xa24bb5a6, 0xb21572c9,
		0xc38d26c4, 0xd3d3e1ab, 0xe330a81a, 0xf36e6f75,
	};
	uint32_t crc = UINT32_MAX;

	for (size_t i = 0; i < size; i++) {
		crc ^= (uint8_t)data[i];
		crc = (crc >> 4) ^ steps[crc & 15];
		crc = (crc >> 4) ^ steps[crc & 15];
	}
	return ~crc;
}

static void put_u32(char *at, uint32_t number)
{
	for (unsigned i = 0; i < 4; i++)
		at[i] = (char)(number >> (8 * i));
}

static uint32_t get_u32(const char *at)
{
	uint32_t number = 0;

	for (unsigned i = 0; i < 4; i++)
		number |= (uint32_t)(uint8_t)at[i] << (8 * i);
	return number;
}

void log_put_header(struct buffer *out)
{
	char header[LOG_HEADER_SIZE] = MAGIC;

	put_u32(header + MAGIC_SIZE, LOG_VERSION);
	buffer_append(out, header, sizeof(header));
}

void log_begin_frame(struct buffer *out)
{
	buffer_append(out, (char[LOG_FRAME_HEADER_SIZE]){ 0 }, LOG_FRAME_HEADER_SIZE);
}

int log_end_frame(struct buffer *out, size_t start)
{
	if (out->failed)
		return -ENOMEM;

	char *frame = out->data + start;
	size_t size = out->size - start - LOG_FRAME_HEADER_SIZE;
	if (size > UINT32_MAX)
		return -EFBIG;

	put_u32(frame, (uint32_t)size);
	put_u32(frame + 4, ~(uint32_t)size);
	put_u32(frame + 8, checksum(frame + LOG_FRAME_HEADER_SIZE, size));
	return 0;
}

int log_check_header(const char *data, size_t size)
{
	if (size < LOG_HEADER_SIZE || memcmp(data, MAGIC, MAGIC_SIZE) != 0)
		return -EBADMSG;

	uint32_t version = get_u32(data + MAGIC_SIZE);
	return version > LOG_VERSION ? -EPROTONOSUPPORT : version < LOG_VERSION;
}

/* After a power cut a file may have its new size, and zeros for the data. */
static int end_if_zeros(const char *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (data[i])
			return -EBADMSG;
	return 0;
}

int log_check_frame(const char *data, size_t size, size_t *ret_payload_size)
{
	if (size < LOG_FRAME_HEADER_SIZE)
		return 0;

	const char *stored = data + LOG_FRAME_HEADER_SIZE;
	size_t room = size - LOG_FRAME_HEADER_SIZE;
	uint32_t payload_size = get_u32(data);

	if (get_u32(data + 4) != (uint32_t)~payload_size)
		return end_if_zeros(stored, room);
	if (payload_size > room)
		return 0;
	if (get_u32(data + 8) != checksum(stored, payload_size))
		return end_if_zeros(stored + payload_size, room - payload_size);

	*ret_payload_size = payload_size;
	return 1;
}
