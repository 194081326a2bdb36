/* Bills some orders, and crashes on one whose customer it does not find. It needs no libc. */
#include "bare.h"

struct customer {
	int id, is_closed;
	long balance;
};

static struct customer customers[] = { { 11, 0, 0 }, { 12, 1, 0 }, { 13, 0, 0 } };

FUNCTION struct customer *find_customer(int id)
{
	for (int i = 0; i < 3; i++) {
		if (customers[i].id != id)
			continue;
		if (customers[i].is_closed)
			return 0;
		return &customers[i];
	}
	__builtin_trap();
}

FUNCTION void charge(struct customer *customer, long amount)
{
	customer->balance += amount;
}

FUNCTION void bill(int id, long amount)
{
	struct customer *customer = find_customer(id);

	charge(customer, amount);
}

int main(int count, char **arguments)
{
	bill(11, 100);
	bill(13, 250);
	bill(12, 75);
	return count > 1 && arguments[1];
}
