/* Words a table of outputs. */
#include "cli/host/menu.h"

#define APPEND(buffer, ...)                                                                        \
	snprintf((buffer) + strlen(buffer), sizeof(buffer) - strlen(buffer), __VA_ARGS__)

void menu_fill(struct menu *menu, const struct output *const *outputs, const char *option,
	       const char *introduction)
{
	int width = 0;

	*menu = (struct menu){ outputs, .option = option };
	for (size_t i = 0; outputs[i]; i++) {
		APPEND(menu->names, "%s%s", i ? "|" : "", outputs[i]->name);
		width = MAX(width, (int)strlen(outputs[i]->name));
	}
	APPEND(menu->description, "%s\n", introduction);
	for (size_t i = 0; outputs[i]; i++)
		APPEND(menu->description, "\n  %-*s  %s", width, outputs[i]->name,
		       outputs[i]->help);
}

struct error *menu_check(const struct menu *menu, int chosen, bool is_given, enum takes option,
			 const char *subject)
{
	char list[sizeof menu->names] = "";
	size_t count = 0, listed = 0;

	if (!is_given || menu->outputs[chosen]->takes & option)
		return NULL;
	for (size_t i = 0; menu->outputs[i]; i++)
		count += !!(menu->outputs[i]->takes & option);
	for (size_t i = 0; menu->outputs[i]; i++) {
		if (!(menu->outputs[i]->takes & option))
			continue;
		if (listed++)
			APPEND(list, listed < count ? ", " : " or ");
		if (listed == 1 || count == 2)
			APPEND(list, "%s ", menu->option);
		APPEND(list, "%s", menu->outputs[i]->name);
	}
	return error_usage("%s with %s", subject, list);
}
