#include "launcher/api/review/base_move.h"

#include "common/platform.h"
#include "common/walk.h"

int base_move_open(const struct undo_record *record, struct base_move *out, struct sbx_error *err)
{
	_cleanup_close_ int host = open("/", O_LOOKUP | O_CLOEXEC);
	int fd = host < 0 ? negative_errno()
			  : open_beneath(host, record->base + 1, O_RDONLY | O_DIRECTORY);

	if (fd == -ELOOP)
		return error_set(err, fd,
				 "a symlink now stands on the way to the base '%s': put the "
				 "directory back",
				 record->base);
	if (fd < 0)
		return error_errno(err, fd, "cannot open the base '%s'", record->base);

	out->root_fd = fd;
	out->conflicts.reporter = &record->records->sbx->reporter;
	return 0;
}

int base_move_prepare(struct base_move *move, const struct undo_record *record,
		      enum journal_side side, unsigned flags, struct sbx_error *err)
{
	return transfer_prepare(&record->journal, move->root_fd, side, flags, &move->conflicts,
				&move->transfer, err);
}

int base_move_run(struct base_move *move, struct undo_record *record, enum record_phase during,
		  enum record_phase after, struct sbx_error *err)
{
	int r = record_move(record, during, err);
	if (r >= 0)
		r = transfer_run(move->transfer, &record->records->sbx->reporter, err);
	return r < 0 ? r : record_move(record, after, err);
}

void base_move_clear(struct base_move *move)
{
	transfer_free(move->transfer);
	conflicts_clear(&move->conflicts);
	closep(&move->root_fd);
}
