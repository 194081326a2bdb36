/* OpenCSD's two callbacks. */
#include "decode/flow/engine/opencsd_elements.h"

#include "decode/flow/engine/exceptions.h"
#include "decode/flow/stream/source.h"
#include "decode/isa/aarch32.h"
#include "decode/isa/branches.h"

/* OpenCSD walks through zeros for as long as there are any, at each atom. It gets this many. */
#define MOST_ZEROS (16 * KIB)

/* A target that is still due when the flow goes on came from the return stack. */
static void forget_place(struct elements *elements)
{
	if (elements->branch != UNKNOWN_ADDRESS && elements->return_depth)
		elements->return_depth--;
	elements->expected = elements->branch = UNKNOWN_ADDRESS;
}

void elements_reset(struct elements *elements)
{
	forget_place(elements);
	elements->has_context = elements->is_holding = false;
	elements->return_depth = 0;
}

/* The mapping that has code at `address`, or NULL. */
static const struct mapping *find_code(struct elements *elements, uint64_t address)
{
	const struct mapping *mapping = elements->mapping;
	struct view view = elements->builder.binder.view;

	if (!mapping || !view_equal(view, elements->view) || view.first != view.last ||
	    address < mapping->start || address >= mapping->end) {
		if (!elements->error)
			elements->error =
				view_find(elements->decoding->code, view, address, &mapping);
		elements->mapping = mapping = elements->error ? NULL : mapping;
		elements->view = view;
	}
	return mapping_has_code(mapping, address) ? mapping : NULL;
}

static bool is_deep_in_zeros(const struct region *region, uint64_t offset)
{
	if (offset < MOST_ZEROS || region->size - offset < A64_SIZE)
		return false;
	const uint8_t *from = region->bytes + offset - MOST_ZEROS;

	return !from[MOST_ZEROS + A64_SIZE - 1] &&
	       !memcmp(from, from + 1, MOST_ZEROS + A64_SIZE - 1);
}

/* OpenCSD reads four bytes for any instruction, also for one in the last two of an image. */
static uint32_t complete_halfword(struct elements *elements, uint64_t address, uint8_t *bytes)
{
	uint64_t after = address + T16_SIZE;
	const struct mapping *next = find_code(elements, after);

	if (next && next->region->size - (after - next->start) >= T16_SIZE)
		memcpy(bytes + T16_SIZE, next->region->bytes + (after - next->start), T16_SIZE);
	else if (thumb_size(bytes) == T16_SIZE)
		memset(bytes + T16_SIZE, 0, T16_SIZE);
	else
		return 0;
	return T32_SIZE;
}

/* Branches that are newer than OpenCSD are given to it as older ones. */
static uint32_t read_code(const void *context, const ocsd_vaddr_t address,
			  const ocsd_mem_space_acc_t space, const uint32_t wanted, uint8_t *bytes)
{
	struct elements *elements = (struct elements *)context;
	/* Before a context, ETMv4's decoder has only an address left over from earlier trace. */
	bool is_lost =
		elements->muted || (source_is_etm4(elements->source) && !elements->has_context);
	const struct mapping *mapping = is_lost ? NULL : find_code(elements, address);

	(void)space;
	if (!mapping || is_deep_in_zeros(mapping->region, address - mapping->start))
		return 0;
	uint64_t offset = address - mapping->start;
	uint32_t size = MIN(wanted, mapping->region->size - offset);
	bool has_loops = elements->source->profile == PROFILE_M &&
			 elements->source->architecture == ARCHITECTURE_V8;

	/* Only OpenCSD knows where the next Thumb instruction starts, so it has to ask for each. */
	size = has_loops ? MIN(size, T32_SIZE) : size;
	memcpy(bytes, mapping->region->bytes + offset, size);
	if (!elements->is_a64 && size == T16_SIZE && wanted >= T32_SIZE)
		size = complete_halfword(elements, address, bytes);
	if (has_loops && size == T32_SIZE)
		thumb_make_older(bytes);
	for (uint32_t at = 0; elements->is_a64 && at + A64_SIZE <= size; at += A64_SIZE)
		put_instruction(bytes + at, a64_older(instruction_at(bytes + at)));
	return size;
}

static enum ending ending_of(const ocsd_generic_trace_elem *element)
{
	bool links = element->last_i_subtype == OCSD_S_INSTR_BR_LINK;

	if (element->last_i_type == OCSD_INSTR_BR)
		return links ? ENDING_CALL : ENDING_JUMP;
	if (element->last_i_type != OCSD_INSTR_BR_INDIRECT)
		return ENDING_NONE;
	switch (element->last_i_subtype) {
	case OCSD_S_INSTR_V8_RET:
	case OCSD_S_INSTR_V7_IMPLIED_RET:
		return ENDING_RETURN;
	case OCSD_S_INSTR_V8_ERET:
		return ENDING_EXCEPTION_RETURN;
	default:
		return links ? ENDING_INDIRECT_CALL : ENDING_INDIRECT_JUMP;
	}
}

static enum isa isa_of(ocsd_isa isa)
{
	return isa == ocsd_isa_aarch64  ? ISA_A64
	       : isa == ocsd_isa_arm    ? ISA_A32
	       : isa == ocsd_isa_thumb2 ? ISA_T32
					: ISA_OTHER;
}

static struct error *find_block(struct elements *elements, const struct mapping *mapping,
				const struct block *block, uint32_t *index)
{
	struct blocks *blocks = &elements->decoding->blocks;
	uint32_t *known = &elements->known[block->offset / 2 % COUNT_OF(elements->known)];

	if (!*known || memcmp(&blocks->blocks[*known], block, sizeof *block) != 0)
		TRY(blocks_intern(blocks, mapping->region, block, known));
	*index = *known;
	return NULL;
}

/* UNKNOWN_ADDRESS unless the block ends in a direct branch. */
static uint64_t direct_target(const struct mapping *mapping, const struct block *block)
{
	uint64_t end = (uint64_t)block->offset + block->size, last = end - block->last_size;
	uint64_t address = mapping->start + last;

	if (!ending_is_direct(block->ending) || end > mapping->region->size)
		return UNKNOWN_ADDRESS;
	const uint8_t *bytes = mapping->region->bytes + last;

	if (block->isa == ISA_T32 && block->last_size == thumb_size(bytes))
		return thumb_target(bytes, address);
	if (block->last_size != A64_SIZE || block->isa == ISA_OTHER)
		return UNKNOWN_ADDRESS;
	return block->isa == ISA_A32 ? a32_target(bytes, address)
				     : address + (int64_t)a64_classify(bytes).displacement;
}

/* Where the flow goes after a range, if the code alone can tell. */
static void note_successor(struct elements *elements, const struct mapping *mapping,
			   const struct block *block, bool taken)
{
	uint64_t end = (uint64_t)block->offset + block->size, last = end - block->last_size;

	forget_place(elements);
	if (!taken)
		elements->expected = mapping->start + end;
	else if (!ending_is_direct(block->ending))
		elements->branch = mapping->start + last;
	else
		elements->expected = direct_target(mapping, block);
	if (taken && (block->ending == ENDING_CALL || block->ending == ENDING_INDIRECT_CALL))
		elements->return_depth = MIN(elements->return_depth + 1, RETURN_STACK_SIZE);
}

static void check_range(struct elements *elements, const struct mapping *mapping, uint32_t index,
			bool taken)
{
	struct builder *builder = &elements->builder;
	const struct block *block = &elements->decoding->blocks.blocks[index];
	unsigned flags = elements->decoding->blocks.flags[index];
	uint64_t start = mapping->start + block->offset, end = start + block->size;

	/* Some cores trace a jump to the next instruction as not taken. Thumb has IT blocks. */
	bool was_skipped = block->ending != ENDING_NONE && !block->conditional &&
			   block->isa != ISA_T32 && !taken && direct_target(mapping, block) != end;

	if (flags & BLOCK_HAS_NO_CODE)
		builder_trace_error(builder, TRACE_ERROR_ZEROS, start, 0);
	else if (flags & BLOCK_PASSES_JUMP ||
		 (flags & BLOCK_PASSES_CONDITIONAL && !elements->may_pass_branches))
		builder_trace_error(builder, TRACE_ERROR_MISSED_BRANCH, start, 0);
	else if (was_skipped)
		builder_trace_error(builder, TRACE_ERROR_NOT_TAKEN, end - block->last_size, 0);
	else
		return;
	elements->expected = UNKNOWN_ADDRESS;
}

static struct error *on_range(struct elements *elements, const ocsd_generic_trace_elem *element)
{
	struct builder *builder = &elements->builder;
	const struct mapping *mapping = find_code(elements, element->st_addr);
	uint64_t size = element->en_addr - element->st_addr;
	uint32_t index;

	elements->ranges++;
	if (!element->num_instr_range || !size)
		return NULL;
	if (!mapping || size > UINT32_MAX || size < element->last_instr_sz) {
		forget_place(elements);
		builder_no_code(builder, element->st_addr);
		return NULL;
	}
	struct block block = {
		.region = mapping->region->index,
		.offset = element->st_addr - mapping->start,
		.size = size,
		.insns = element->num_instr_range,
		.isa = isa_of(element->isa),
		.ending = ending_of(element),
		.last_size = element->last_instr_sz,
	};
	bool taken = block.ending != ENDING_NONE && element->last_instr_exec;

	block.conditional = block.ending != ENDING_NONE && element->last_instr_cond;
	TRY(find_block(elements, mapping, &block, &index));
	TRY_ALLOC(array_push(&builder->piece->ranges,
			     (struct range){ 2 * index + taken, mapping->index }));
	builder->insns += block.insns;
	note_successor(elements, mapping, &block, taken);
	if (source_is_etm4(elements->source))
		check_range(elements, mapping, index, taken);
	return NULL;
}

/* The newest entry that says where the flow is, if no range has come since. */
static struct item *last_event(struct elements *elements)
{
	struct piece *piece = elements->builder.piece;

	for (size_t i = piece->entries.count;
	     i-- && elements->builder.closed_ranges == piece->ranges.count;) {
		struct item *item = &piece->entries.items[i].item;

		if (item->kind != ITEM_CONTEXT && item->kind != ITEM_CYCLES)
			return item;
	}
	return NULL;
}

/* Where our own parser cannot look ahead, a handler is known only once it runs. */
static void arrive(struct elements *elements, uint64_t address)
{
	struct item *item = source_is_plain(elements->source) ? NULL : last_event(elements);

	if (item && item->kind == ITEM_EXCEPTION && item->exception.target == UNKNOWN_ADDRESS)
		item->exception.target = address;
}

/*
 * An instruction that an interrupt stopped half way has the return address inside it. OpenCSD looks
 * for that very address, and so runs on to the end of the code. The range ends with the
 * instruction.
 */
static struct error *on_held_range(struct elements *elements, uint64_t returns_to)
{
	ocsd_generic_trace_elem range = elements->held;
	const struct mapping *mapping = find_code(elements, range.st_addr);

	elements->is_holding = false;
	if (mapping && range.en_addr > returns_to) {
		range.last_i_type = OCSD_INSTR_OTHER;
		range.num_instr_range = 0;
		for (range.en_addr = range.st_addr;
		     range.en_addr < returns_to &&
		     range.en_addr - mapping->start + T16_SIZE <= mapping->region->size;
		     range.num_instr_range++) {
			range.last_instr_sz = thumb_size(mapping->region->bytes +
							 (range.en_addr - mapping->start));
			range.en_addr += range.last_instr_sz;
		}
	}
	TRY(on_range(elements, &range));
	if (elements->held_no_code < returns_to)
		builder_no_code(&elements->builder, elements->held_no_code);
	return NULL;
}

static bool leads_to_exception(const struct elements *elements, size_t offset,
			       const ocsd_generic_trace_elem *range)
{
	const struct piece *piece = elements->builder.piece;

	return range->isa == ocsd_isa_thumb2 && source_is_etm4(elements->source) &&
	       offset < piece->bytes.count && piece->bytes.items[offset] == ETM4_EXCEPTION;
}

/* ETMv3 and PTM may leave the return address to the code. A tail-chained exception has none. */
static void on_exception(struct elements *elements, size_t offset,
			 const ocsd_generic_trace_elem *element)
{
	struct exception exception = {
		.number = element->exception_number,
		.address = element->excep_ret_addr ? element->en_addr : elements->expected,
		.target = offset == elements->exception_offset ? elements->exception_target
							       : UNKNOWN_ADDRESS,
	};

	if (is_tail_chain(elements->source, exception.address))
		exception.address = UNKNOWN_ADDRESS;
	forget_place(elements);
	builder_exception(&elements->builder, exception);
}

/* In AArch32, an ordinary instruction such as `bx lr` returns from it, and only the trace tells. */
static struct error *on_exception_return(struct elements *elements)
{
	struct piece *piece = elements->builder.piece;
	const struct item *event = last_event(elements);
	struct range *range = piece->ranges.count ? array_last(&piece->ranges) : NULL;

	if (range && range_taken(*range) && (!event || event->kind == ITEM_RANGES)) {
		struct block block = elements->decoding->blocks.blocks[range_block(*range)];
		uint32_t index;

		if (block.isa != ISA_A64 && !ending_is_direct(block.ending)) {
			block.ending = ENDING_EXCEPTION_RETURN;
			TRY(find_block(elements,
				       elements->decoding->tables.mappings[range->mapping], &block,
				       &index));
			range->exit = 2 * index + 1;
		}
	}
	builder_exception_return(&elements->builder);
	return NULL;
}

/* OpenCSD goes on reporting an ID that the packets no longer have. */
static bool packet_lacks(const struct elements *elements, size_t offset, uint8_t id_flag)
{
	const struct piece *piece = elements->builder.piece;
	struct etm4_packet packet;

	if (!source_is_etm4(elements->source) || offset >= piece->bytes.count)
		return false;
	struct etm4_parser parser = { piece->bytes.items + offset,
				      piece->bytes.items + piece->bytes.count,
				      .format = source_format(elements->source) };

	if (etm4_parse(&parser, &packet) == ETM4_IS_EXCEPTION)
		etm4_parse(&parser, &packet);
	return packet.has_context && !(packet.context & id_flag);
}

static void on_context(struct elements *elements, size_t offset, const ocsd_pe_context *given)
{
	bool has_id = given->ctxt_id_valid && elements->has_context_id &&
		      !packet_lacks(elements, offset, ETM4_CONTEXT_HAS_ID);
	bool has_vmid = given->vmid_valid && elements->has_vmid &&
			!packet_lacks(elements, offset, ETM4_CONTEXT_HAS_VMID);
	struct context context = {
		.context_id = has_id ? (int64_t)given->context_id : UNKNOWN_ID,
		.vmid = has_vmid ? (int64_t)given->vmid : UNKNOWN_ID,
		.exception_level = given->el_valid ? (int)given->exception_level : UNKNOWN_ID,
		.secure = given->security_level == ocsd_sec_secure,
		.is_64bit = given->bits64,
	};

	elements->has_context = true;
	builder_context(&elements->builder, offset, &context);
}

static void on_lost_sync(struct elements *elements, unsync_info_t why)
{
	elements_reset(elements);
	if (why == UNSYNC_BAD_PACKET)
		builder_trace_error(&elements->builder, TRACE_ERROR_BAD_PACKET, UNKNOWN_ADDRESS, 0);
	else if (why == UNSYNC_DISCARD)
		builder_trace_error(&elements->builder, TRACE_ERROR_DISCARDED, UNKNOWN_ADDRESS, 0);
}

static void on_stm(struct builder *builder, const ocsd_generic_trace_elem *element)
{
	const ocsd_swt_info_t *info = &element->sw_trace_info;
	struct software message = {
		.master = info->swt_id_valid ? info->swt_master_id : UNKNOWN_ID,
		.channel = info->swt_id_valid ? info->swt_channel_id : UNKNOWN_ID,
		.bits = element->ptr_extended_data ? MIN(info->swt_payload_pkt_bitsize, 64) : 0,
		.marked = info->swt_marker_packet,
	};

	if (message.bits)
		memcpy(&message.value, element->ptr_extended_data, (message.bits + 7) / 8);
	builder_software(builder, &message);
}

static void on_other(struct builder *builder, const ocsd_generic_trace_elem *element)
{
	if (element->elem_type == OCSD_GEN_TRC_ELEM_SWTRACE)
		on_stm(builder, element);
#if OPENCSD_HAS_ITE
	if (element->elem_type == OCSD_GEN_TRC_ELEM_INSTRUMENTATION)
		builder_software(builder, &(struct software){ UNKNOWN_ID, UNKNOWN_ID, .bits = 64,
							      .value = element->sw_ite.value });
#endif
#if OPENCSD_HAS_ITM
	const swt_itm_info *itm = &element->swt_itm;

	if (element->elem_type == OCSD_GEN_TRC_ELEM_ITMTRACE && itm->pkt_type == SWIT_PAYLOAD)
		builder_software(builder,
				 &(struct software){ UNKNOWN_ID, itm->payload_src_id,
						     8 * itm->payload_size, .value = itm->value });
#endif
}

static struct error *take(struct elements *elements, size_t offset,
			  const ocsd_generic_trace_elem *element)
{
	struct builder *builder = &elements->builder;

	if (elements->is_holding && element->elem_type == OCSD_GEN_TRC_ELEM_ADDR_NACC) {
		elements->held_no_code = element->st_addr;
		return NULL;
	}
	if (elements->is_holding)
		TRY(on_held_range(elements, element->elem_type == OCSD_GEN_TRC_ELEM_EXCEPTION
						    ? element->en_addr
						    : UNKNOWN_ADDRESS));
	switch (element->elem_type) {
	case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
		arrive(elements, element->st_addr);
		if (leads_to_exception(elements, offset, element)) {
			elements->is_holding = true;
			elements->held = *element;
			elements->held_no_code = UNKNOWN_ADDRESS;
		} else {
			TRY(on_range(elements, element));
		}
		break;
	case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
		on_context(elements, offset, &element->context);
		break;
	case OCSD_GEN_TRC_ELEM_TRACE_ON:
		forget_place(elements);
		elements->return_depth = 0;
		/* The feeder reports ETMv4's, where it sees the packet. */
		if (element->trace_on_reason == TRACE_ON_OVERFLOW &&
		    !source_is_etm4(elements->source))
			builder_trace_error(builder, TRACE_ERROR_OVERFLOW, UNKNOWN_ADDRESS, 0);
		builder_trace_on(builder, offset);
		break;
	case OCSD_GEN_TRC_ELEM_ADDR_NACC:
		arrive(elements, element->st_addr);
		forget_place(elements);
		if (elements->has_context || !source_is_etm4(elements->source))
			builder_no_code(builder, element->st_addr);
		break;
	case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
		forget_place(elements);
		builder_trace_error(builder, TRACE_ERROR_NO_PATH, element->st_addr, 0);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION:
		on_exception(elements, offset, element);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION_RET:
		TRY(on_exception_return(elements));
		break;
	default:
		on_other(builder, element);
	}
	if (element->has_cc)
		builder_cycles(builder, element->cycle_count);
	if (element->elem_type == OCSD_GEN_TRC_ELEM_TIMESTAMP || element->has_ts)
		builder_timestamp(builder, offset, element->timestamp);
	return NULL;
}

static ocsd_datapath_resp_t on_element(const void *context, const ocsd_trc_index_t index,
				       const uint8_t trace_id,
				       const ocsd_generic_trace_elem *element)
{
	struct elements *elements = (struct elements *)context;

	(void)trace_id;
	if (elements->muted || elements->error)
		return OCSD_RESP_CONT;
	if (element->elem_type == OCSD_GEN_TRC_ELEM_NO_SYNC ||
	    element->elem_type == OCSD_GEN_TRC_ELEM_EO_TRACE) {
		on_lost_sync(elements, element->unsync_eot_info);
	} else if (index < INJECTED_INDEX) {
		struct error *error = take(elements, index, element);

		if (error)
			elements->error = error;
	}
	return OCSD_RESP_CONT;
}

struct tree_callbacks elements_callbacks(struct elements *elements)
{
	return (struct tree_callbacks){ on_element, read_code, .context = elements };
}
