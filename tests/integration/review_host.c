/*
 * review_host ID apply|drop HUNK SCRIPT: chooses a hunk of the first file, or with HUNK -1 that
 * file unread. Then it runs SCRIPT in the sandbox, and only then applies or drops.
 */
#include <sbx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int choose(struct sbx_review *review, long index, struct sbx_error *err)
{
	if (index < 0) {
		sbx_review_choose_file(review, 0, true);
		return 0;
	}

	int r = sbx_review_load(review, 0, err);
	const struct sbx_hunk *hunk = sbx_review_hunk(review, 0, (size_t)index);
	if (hunk)
		sbx_review_choose_lines(review, 0, hunk->first, hunk->count, true);
	return r;
}

int main(int argc, char **argv)
{
	struct sbx_error err = SBX_ERROR_INIT;
	struct sbx *sbx = NULL;
	struct sbx_sandbox *sandbox = NULL;
	struct sbx_review *review = NULL;
	struct sbx_command *command = NULL;
	struct sbx_result *result = NULL;
	struct sbx_changes *changes = NULL;

	if (argc != 5)
		return 2;

	bool failed =
		sbx_open(NULL, &sbx, &err) < 0 || sbx_find(sbx, argv[1], &sandbox, &err) < 0 ||
		sbx_review_open(sandbox, SBX_NO_CHECKPOINT, SBX_NO_CHECKPOINT, NULL,
				SBX_DIFF_RENAMES, &review, &err) < 0 ||
		choose(review, strtol(argv[3], NULL, 10), &err) < 0 ||
		sbx_command_new((const char *const[]){ "sh", "-ec", argv[4], NULL }, &command,
				&err) < 0 ||
		sbx_exec(sandbox, command, &result, &err) < 0 || sbx_result_status(result) != 0 ||
		(strcmp(argv[2], "drop") == 0 ? sbx_review_drop(review, &changes, &err)
					      : sbx_review_apply(review, 0, &changes, &err)) < 0;
	if (failed)
		fprintf(stderr, "%s\n", sbx_error_message(&err));

	sbx_changes_free(changes);
	sbx_result_free(result);
	sbx_command_free(command);
	sbx_review_free(review);
	sbx_sandbox_close(sandbox);
	sbx_close(sbx);
	sbx_error_clear(&err);
	return failed;
}
