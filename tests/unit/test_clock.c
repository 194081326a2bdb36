/* From ticks to nanoseconds: curves, what the sideband allows, and the fit. */
#include "decode/flow/clock/fit.h"
#include "decode/flow/clock/polygon.h"
#include "tests/unit/unit.h"

#define US 1000.0

TEST(a_curve_joins_its_knots_and_goes_on_at_its_period)
{
	struct clock_curve curve = { .period = 10 };

	assert_ok(curve_add(&curve, 100, 5000));
	assert_ok(curve_add(&curve, 200, 7000));
	assert_ok(curve_add(&curve, 300, 6000)); /* time never goes back, so this is skipped */
	assert_int_equal(curve_time(&curve, 90), 4900);
	assert_int_equal(curve_time(&curve, 150), 6000);
	assert_int_equal(curve_time(&curve, 300), 8000);
	assert_int_equal(curve_time(&curve, UINT64_MAX), UNKNOWN_TIME - 1);
	array_free(&curve.knots);
}

TEST(the_kernels_conversion_multiplies_shifts_and_adds)
{
	struct time_conversion conversion = { .present = true, .mult = 64, .shift = 1, .zero = 7 };
	struct clock_curve curve = { 0 };

	assert_true(curve_from_conversion(&curve, &conversion, 100));
	assert_int_equal(curve_time(&curve, 100), 3207);
	conversion.mult = 0;
	assert_false(curve_from_conversion(&curve, &conversion, 100));
}

TEST(a_burst_misses_by_how_far_it_sticks_out_of_the_nearest_window)
{
	const struct interval runs[] = { { 100 * US, 200 * US }, { 500 * US, 600 * US } };
	const struct constraint burst = { .span = { 0, 550 * US }, .windows = { runs, 2 } };

	assert_int_equal(constraint_miss(&burst, (struct interval){ 110 * US, 190 * US }), 0);
	assert_int_equal(constraint_miss(&burst, (struct interval){ 150 * US, 230 * US }), 30 * US);
	assert_int_equal(constraint_miss(&burst, (struct interval){ 480 * US, 520 * US }), 20 * US);
	assert_int_equal(constraint_miss(&burst, (struct interval){ 540 * US, 590 * US }), 40 * US);
}

TEST(a_false_bound_is_outvoted)
{
	struct polygon any =
		polygon_around(0, (struct interval){ -1e6, 1e6 }, (struct interval){ 1, 100 });
	/* The truth is 10 ns a tick, from time 0. */
	struct bound bounds[] = {
		{ { 1000, 1000 }, { 9900, 10100 } },  { { 2000, 2000 }, { 19900, 20100 } },
		{ { 3000, 3000 }, { 70000, 70200 } }, { { 4000, 4000 }, { 39900, 40100 } },
		{ { 5000, 5000 }, { 49900, 50100 } },
	};
	struct polygon likely, possible;

	polygon_fit(&any, bounds, COUNT_OF(bounds), &likely, &possible);
	assert_in_range(polygon_times(&likely, 3000).start, 29850, 30000);
	assert_in_range(polygon_times(&likely, 3000).end, 30000, 30150);
}

TEST(bursts_that_fill_runs_of_uneven_lengths_give_the_rate_and_the_offset)
{
	/* At 25 MHz a tick is 40 ns, and tick 0 is at 1 ms. Each burst is 4 µs inside its run. */
	const struct interval runs[] = { { 996 * US, 1404 * US },
					 { 2996 * US, 5004 * US },
					 { 8196 * US, 9004 * US } };
	const struct interval span = { 0, 10000 * US };
	struct constraint bursts[] = { { { 0, 10000 }, span, { &runs[0], 1 } },
				       { { 50000, 100000 }, span, { &runs[1], 1 } },
				       { { 180000, 200000 }, span, { &runs[2], 1 } } };
	struct evidence evidence = { .duration = span.end, .constraints = { bursts, 3 } };
	struct clock_curve curve = { 0 };
	struct accuracy accuracy;

	assert_ok(fit_curve(&evidence, 0, &curve, &accuracy));
	assert_in_range(curve_time(&curve, 0), 999 * US, 1001 * US);
	assert_in_range(curve_time(&curve, 200000), 8999 * US, 9001 * US);
	assert_in_range(accuracy.error, 4 * US, 20 * US);
	assert_int_equal(curve_misfits(&curve, &evidence), 0);
	array_free(&curve.knots);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_curve_joins_its_knots_and_goes_on_at_its_period),
		cmocka_unit_test(the_kernels_conversion_multiplies_shifts_and_adds),
		cmocka_unit_test(a_burst_misses_by_how_far_it_sticks_out_of_the_nearest_window),
		cmocka_unit_test(a_false_bound_is_outvoted),
		cmocka_unit_test(
			bursts_that_fill_runs_of_uneven_lengths_give_the_rate_and_the_offset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
