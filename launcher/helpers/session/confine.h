/* The platform's part of sbx-screen. */
#pragma once

/* From now on the process can only compute, and use the descriptors that it has. */
int emulator_confine(void);
