/* macOS has no namespaces: the host sees every mount, and the keeper is not confined. */
#include "launcher/helpers/keeper/keeper.h"

int keeper_mount(struct keeper *keeper, struct sbx_error *err)
{
	return server_mount_on_host(keeper->server, keeper->link.mount_point, err);
}

int keeper_confine(const struct keeper *keeper, struct sbx_error *err)
{
	(void)keeper, (void)err;
	return 0;
}
