/* What steps.c needs of images.c. */
#pragma once

#include "fs/layer/steps.h"

/* Adds an image to @step, in place of any with that key. @xattrs may be NULL. */
int image_put(struct steps *steps, struct step *step, const struct record *record,
	      const struct xattrs *xattrs);
/* Leaves @later with the images of both. The earlier one wins, except for RECORD_DELIVERED. */
int images_merge(struct steps *steps, struct step *earlier, struct step *later);
