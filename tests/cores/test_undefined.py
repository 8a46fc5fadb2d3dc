"""No output is ever X, although idle inputs, colliding reads and RAM outputs at power-on are."""

from mnemogate.hw.vectors import Script
from mnemogate.hw.verilog import CORE_NAME
from mnemogate.sim import tools

from .catalogue import each_design, small_design, small_verilog
from .collisions import spoil_collisions

# Plain Verilog, because the cocotb bench never resets in mid-run and never drives X.
BENCH = """
module bench;
  reg clk = 0, rst = 1, valid = 0, ready = 0, waits = 0;
  reg [{request_bits}:0] beats [0:{beats} - 1];
  integer sent = 0, answered = 0, clocks = 0, resets = 0;
  wire [{request_bits}:0] beat = valid ? beats[sent] : 'bx;
  wire [{response_bits} + 2:0] outputs;
  {core} core(
    .clk(clk), .rst(rst), .request_valid(valid), .response_ready(ready),
    .request_data(beat[{request_bits} - 1:0]), .request_last(beat[{request_bits}]),
    .request_ready(outputs[0]), .response_valid(outputs[1]), .response_last(outputs[2]),
    .response_data(outputs[{response_bits} + 2:3])
  );
  initial $readmemh("beats.mem", beats);
  always #1 clk = !clk;
  always @(posedge clk) begin
    if (clocks && ^outputs === 1'bx) begin $display("X at clock %0d: %b", clocks, outputs); $finish; end
    if (sent == {beats}) begin $display("clean: %0d resets, %0d beats", resets, answered); $finish; end
    if (clocks > {patience}) $finish;
    waits = valid && !outputs[0];
    sent <= sent + (valid && outputs[0]);
    answered <= answered + (outputs[1] && ready);
    resets <= resets + rst;
    clocks <= clocks + 1;
    valid <= waits || $random % 4 != 0;
    ready <= $random % 4 != 0;
    rst <= $random % 150 == 0;
  end
endmodule
"""


def watch(design, verilog, requests, directory):
    beats = Script(design).mix(requests).vectors().requests
    (directory / "beats.mem").write_text("".join(f"{beat:x}\n" for beat in beats.integers()))
    sizes = {"request_bits": beats.bits, "response_bits": design.protocol.responses.beat_bits}
    bench = BENCH.format(core=CORE_NAME, beats=len(beats), patience=requests * design.patience, **sizes)
    (directory / "bench.v").write_text(bench + spoil_collisions(verilog, "'bx"))
    tools.run(["iverilog", "-g2005", "-s", "bench", "-o", "bench.vvp", "bench.v"], directory)
    return tools.run(["vvp", "bench.vvp"], directory)


@each_design()
def test_no_output_is_x_through_traffic_and_resets(name, tmp_path):
    assert watch(small_design(name), small_verilog(name), 1000, tmp_path).startswith("clean")


def test_a_word_that_is_x_is_seen(tmp_path):
    verilog = small_verilog("rbf").replace(
        "read_data <= words[read_address];\n  initial", "read_data <= 'bx;\n  initial"
    )
    assert watch(small_design("rbf"), verilog, 50, tmp_path).startswith("X at clock")
