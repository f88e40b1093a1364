/*
 * `sbx-probe NAME [ARGUMENT...]` tries one thing that would change a process for good, prints one
 * line, and exits with what stood in the way.
 */
#pragma once

enum probe_outcome {
	PROBE_WORKS,
	PROBE_FAILED,
	PROBE_NO_NAMESPACES = 80,
	PROBE_NO_DEVICE,
	PROBE_DEVICE_DENIED,
};
