// Prints what plan.h makes of each line of shapes, as driver.py does for plan.py. PACKAGE is the plan's namespace.
#include <cassert>
#include <iostream>
#include <sstream>

#include "ge_op/binaries.h"
#include "plan/plan.h"

using namespace PACKAGE;

// The layout that Triton-Ascend's launcher declares for a kernel of two pointers, an int32 and a float32.
void CheckArguments() {
    const char memory[4] = {};
    struct {
        const void *ffts, *locks, *workspace, *first, *second;
        int32_t length;
        float scale;
        int32_t grid[3], padding;
    } wanted = {&memory[0], nullptr, &memory[1], &memory[3], &memory[2], 70, 0.5f, {6, 1, 1}, 0};
    const Binary narrow = {"f", nullptr, 0, 0, "key", 8, 32, false, false, 0, {1, 0}, true, true, 0};
    std::vector<Binary> binaries(3, narrow);
    binaries[1].columns = 128;
    binaries[2].columns = 1024;
    const Launch launch = {2, 17, 70, {Size(70), Float(0.5)}};
    const Binary &chosen = Choose(binaries, 0, "key", launch);
    assert(chosen.columns == 128 && Programs(chosen, launch, 48) == 6 && Programs(narrow, launch, 8) == 8);
    const std::vector<char> block = Arguments(chosen, launch, {&memory[2], &memory[3]}, &memory[0], &memory[1], 6);
    assert(block.size() == sizeof(wanted) && std::memcmp(block.data(), &wanted, sizeof(wanted)) == 0);
}

void Print(const Plan &plan) {
    for (const Shape &shape : plan.shapes) std::printf("%s%s", &shape == &plan.shapes[0] ? "[[" : ",", shape.Text().c_str());
    for (const Launch &launch : plan.launches) {
        std::printf("%s[\"%.9g\",\"%.9g\",\"%.9g\"", &launch == &plan.launches[0] ? "],[" : ",", Real(launch.batches),
                    Real(launch.rows), Real(launch.columns));
        for (const Scalar &scalar : launch.scalars) std::printf(",\"%.9g\"", scalar.value);
        std::printf("]");
    }
    std::printf("]]\n");
}

int main() {
    CheckArguments();
    for (std::string line; std::getline(std::cin, line);) {
        std::vector<Shape> inputs;
        std::istringstream shapes(line);
        for (std::string shape; std::getline(shapes, shape, ';');) {
            std::istringstream sizes(shape);
            inputs.emplace_back();
            for (int64_t size; sizes >> size;) inputs.back().sizes.push_back(size);
        }
        try {
            Print(PlanOf(inputs, {0.999f}));
        } catch (const std::invalid_argument &) {
            std::printf("null\n");
        }
    }
}
