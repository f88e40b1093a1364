/* What a piece of text is. terminal.c gives each its colour, and what stands in for colour. */
#pragma once

enum look {
	LOOK_PLAIN,
	LOOK_FAINT,
	LOOK_TITLE,
	LOOK_ADDED,
	LOOK_REMOVED,
	LOOK_ADDED_WORD,
	LOOK_REMOVED_WORD,
	LOOK_HUNK,
	LOOK_CHOSEN,
	LOOK_WARNING,
	LOOK_ESCAPE,
	LOOK_MATCH,
	LOOK_BAR,
	LOOK_CURSOR,
	LOOK_COUNT,
};
