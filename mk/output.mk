# The flame graph's object holds its style and script, which the compiler's dependency list misses.
$(BUILD)/obj/decode/output/export/flamegraph.o: $(addprefix decode/output/export/flamegraph,.css .js)
