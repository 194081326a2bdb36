/* no_priority COMMAND...: runs COMMAND as a container's root would: with no real-time priority. */
#include <linux/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int count, char **arguments)
{
	if (count > 1 && prctl(PR_CAPBSET_DROP, CAP_SYS_NICE) == 0)
		execvp(arguments[1], arguments + 1);
	return 127;
}
