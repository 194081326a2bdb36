/* Keeps the bins sorted, and widens them once. */
#include "decode/profile/distribution.h"

#include "common/partition.h"

uint64_t bin_width(uint64_t value, int bits)
{
	return value >> bits ? 1ULL << (64 - __builtin_clzll(value) - bits) : 1;
}

uint64_t bin_start(uint64_t value, int bits)
{
	return value & -bin_width(value, bits);
}

static void widen_bins(struct distribution *distribution)
{
	struct bin *last = distribution->bins.items;

	for (size_t i = 1; i < distribution->bins.count; i++) {
		struct bin bin = distribution->bins.items[i];

		if (bin_start(bin.value, BIN_BITS) != bin_start(last->value, BIN_BITS))
			*++last = bin;
		else
			*last = (struct bin){ bin.count > last->count ? bin.value : last->value,
					      bin.count + last->count };
	}
	distribution->bins.count = last - distribution->bins.items + 1;
	distribution->is_approximate = true;
}

struct error *distribution_add(struct distribution *distribution, uint64_t value)
{
	uint64_t width = distribution->is_approximate ? bin_width(value, BIN_BITS) : 1;
	uint64_t start = value & -width;
	struct bin *bins = distribution->bins.items;
	size_t count = distribution->bins.count;
	size_t at = PARTITION_POINT(i, count, bins[i].value < start);

	distribution->min = distribution->count++ ? MIN(distribution->min, value) : value;
	distribution->max = MAX(distribution->max, value);
	if (at < count && bins[at].value - start < width) {
		bins[at].count++;
		return NULL;
	}
	TRY_ALLOC(array_extend(&distribution->bins, count + 1));
	bins = distribution->bins.items;
	memmove(bins + at + 1, bins + at, (count - at) * sizeof *bins);
	bins[at] = (struct bin){ value, 1 };
	if (count == MAX_EXACT_VALUES && !distribution->is_approximate)
		widen_bins(distribution);
	return NULL;
}

uint64_t distribution_percentile(const struct distribution *distribution, unsigned percent)
{
	uint64_t rank = (distribution->count * percent + 99) / 100;
	const struct bin *bin = distribution->bins.items;

	for (; rank > bin->count; bin++)
		rank -= bin->count;
	return bin->value;
}
