// Runs a script on standard input through the generated C driver and the simulated core. The test puts
// `#define BUS_...` and the driver's own text before this file.
#include <cstdio>

#include "Vtop.h"
#include "verilated.h"

static Vtop* top;

#ifdef BUS_axi
#define CLOCK top->aclk
#define SET_RESET(active) top->aresetn = !active
#else
#define CLOCK top->clk
#define SET_RESET(active) top->rst = active
#endif

static void tick() {
    CLOCK = 0, top->eval();
    CLOCK = 1, top->eval();
}

static void wait_for(const CData& signal) {
    while (!signal) tick();
}

#if defined BUS_stream
static int send_beat(void*, const uint32_t* beat, int last) {
    top->request_data = *beat, top->request_last = last, top->request_valid = 1;
    wait_for(top->request_ready), tick();
    return top->request_valid = 0;
}

static int receive_beat(void*, uint32_t* beat, int* last) {
    wait_for(top->response_valid);
    *beat = top->response_data, *last = top->response_last, top->response_ready = 1;
    tick();
    return top->response_ready = 0;
}

static toy_device device = {nullptr, send_beat, receive_beat};

#elif defined BUS_wishbone
static uint32_t cycle(bool writing, uint32_t offset, uint32_t value) {
    top->wb_adr_i = offset / 4, top->wb_dat_i = value, top->wb_we_i = writing, top->wb_sel_i = 15;
    top->wb_cyc_i = top->wb_stb_i = 1;
    wait_for(top->wb_ack_o);
    value = top->wb_dat_o;
    tick();
    top->wb_cyc_i = top->wb_stb_i = 0;
    return value;
}

static toy_device device = {nullptr, [](void*, uint32_t offset) { return cycle(false, offset, 0); },
                            [](void*, uint32_t offset, uint32_t value) { cycle(true, offset, value); }};

#elif defined BUS_axi
static uint32_t read_register(void*, uint32_t offset) {
    top->s_axi_araddr = offset, top->s_axi_arvalid = top->s_axi_rready = 1;
    wait_for(top->s_axi_arready), tick();
    top->s_axi_arvalid = 0;
    wait_for(top->s_axi_rvalid);
    const uint32_t value = top->s_axi_rdata;
    tick();
    return value;
}

static void write_register(void*, uint32_t offset, uint32_t value) {
    top->s_axi_awaddr = offset, top->s_axi_wdata = value, top->s_axi_wstrb = 15;
    top->s_axi_awvalid = top->s_axi_wvalid = top->s_axi_bready = 1;
    wait_for(top->s_axi_awready), tick();
    top->s_axi_awvalid = top->s_axi_wvalid = 0;
    wait_for(top->s_axi_bvalid), tick();
}

static toy_device device = {nullptr, read_register, write_register};

#else
// A line that damages one byte in 101, whichever way it goes.
static uint8_t noisy(uint8_t byte) {
    static int count;
    return ++count % 101 ? byte : byte ^ 4;
}

static void ticks(int count) {
    while (count--) tick();
}

static void put_serial(void*, uint8_t byte) {
    top->clocks_per_bit = 4;
    for (int bits = 0x200 | noisy(byte) << 1; bits; bits >>= 1) top->rx = bits & 1, ticks(4);
}

static int get_serial(void*) {
    for (int waited = 0; top->tx; tick())
        if (++waited > 1000) return -1;
    int byte = 0;
    ticks(2);
    for (int bit = 0; bit < 9; bit++) ticks(4), byte |= top->tx << bit;
    return noisy(byte);
}

static toy_device device = {nullptr, put_serial, get_serial, 0};
#endif

// Each line is a verb and its fields; each line printed is a result and the response's field, or 0.
int main(int argc, char** argv) {
    Verilated::commandArgs(argc, argv);
    top = new Vtop;
    SET_RESET(1), tick();
    SET_RESET(0), tick();
    std::printf("%d 0\n", toy_open(&device));
    for (int verb, cell, value; std::scanf("%d %d", &verb, &cell) == 2;) {
        toy_learn_request learn = {uint8_t(cell), {}};
        for (auto& term : learn.terms) std::scanf("%d", &value), term = value;
        const toy_recall_request recall = {uint8_t(cell)};
        const toy_write_request write = {uint8_t(cell), uint16_t(value)};
        toy_learn_response learned = {};
        toy_recall_response recalled = {};
        const int answer = verb == TOY_VERB_LEARN    ? toy_learn(&device, &learn, &learned)
                           : verb == TOY_VERB_RECALL ? toy_recall(&device, &recall, &recalled)
                           : verb == TOY_VERB_WRITE  ? toy_write(&device, &write)
                                                     : toy_clear(&device);
        std::printf("%d %d\n", answer, learned.sum + recalled.sum);
    }
}

double sc_time_stamp() { return 0; }
