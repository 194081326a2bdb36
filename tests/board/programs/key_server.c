/* Answers 300 requests, each of which stores a key. One of them finds the table full. */
#include <stdio.h>
#include <stdlib.h>

#define OPAQUE __attribute__((noipa))
#define REQUESTS 300
#define FIRST_SIZE 256

struct entry {
	struct entry *next;
	char key[16];
};

static struct entry **table;
static size_t size = FIRST_SIZE, used;

static OPAQUE size_t hash(const char *key)
{
	size_t sum = 0;

	while (*key)
		sum = sum * 31 + *key++;
	return sum;
}

static OPAQUE void link_entry(struct entry *entry)
{
	struct entry **bucket = &table[hash(entry->key) % size];

	entry->next = *bucket;
	*bucket = entry;
}

static OPAQUE void grow_table(void)
{
	struct entry **old = table;

	size *= 2;
	table = calloc(size, sizeof *table);
	for (size_t i = 0; table && i < size / 2; i++) {
		for (struct entry *entry = old[i], *next; entry; entry = next) {
			next = entry->next;
			link_entry(entry);
		}
	}
	free(old);
}

static OPAQUE int store(struct entry *entry)
{
	if (used++ == size)
		grow_table();
	if (table)
		link_entry(entry);
	return table != NULL;
}

static OPAQUE int handle_request(int number)
{
	struct entry *entry = malloc(sizeof *entry);

	return entry && snprintf(entry->key, sizeof entry->key, "user%04d", number) > 0 &&
	       store(entry) > 0;
}

int main(void)
{
	int done = 0;

	table = calloc(size, sizeof *table);
	while (table && done < REQUESTS && handle_request(done))
		done++;
	return done != REQUESTS;
}
