# The decoding benchmark. Its traces are generated once, into the build folder.
.PHONY: bench

bench: board ## measure decoding beside perf; takes about 15 minutes and 3 GB of disk
	@scripts/install-packages build 'test*' bench
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@$(PYTHON) -m bench.speed $(BUILD)/cstrace $(BUILD)/bench
