// Carries a launch from PyTorch's process to the simulator and back, in the file `call`. `asc` defines the macros.
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

const char* const TENSORS[] = {ELEMENTS};
constexpr int COUNT = sizeof(TENSORS) / sizeof(TENSORS[0]);

// The tensors' bytes follow it.
struct Header {
    int dtypes[2];
    double attrs[ATTRS + 1];
    int64_t ranks[COUNT];
    int64_t sizes[COUNT][8];
    uint64_t bytes[COUNT];
    int twins[COUNT];  // the first tensor with the same address
    int32_t status;
};

void Require(bool holds)
{
    if (!holds) {
        std::abort();
    }
}

void Write(const Header& header, uint8_t* const* tensors)
{
    std::FILE* file = std::fopen("call", "wb");
    std::fwrite(&header, sizeof(header), 1, file);
    for (int at = 0; at < COUNT; ++at) {
        std::fwrite(tensors[at], 1, header.bytes[at], file);
    }
    Require(std::fclose(file) == 0);
}

// A tensor that is null gets memory.
void Read(Header& header, uint8_t** tensors)
{
    std::FILE* file = std::fopen("call", "rb");
    Require(std::fread(&header, sizeof(header), 1, file) == 1);
    for (int at = 0; at < COUNT; ++at) {
        tensors[at] = tensors[at] != nullptr ? tensors[at] : static_cast<uint8_t*>(std::malloc(header.bytes[at]));
        Require(std::fread(tensors[at], 1, header.bytes[at], file) == header.bytes[at]);
    }
    std::fclose(file);
}

}  // namespace

#ifdef ON_SIMULATOR

uint8_t* Allocate(uint64_t bytes)
{
    void* memory = nullptr;
    Require(bytes == 0 || aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST) == ACL_SUCCESS);
    return static_cast<uint8_t*>(memory);
}

void Copy(void* to, const void* from, uint64_t bytes, aclrtMemcpyKind kind)
{
    Require(bytes == 0 || aclrtMemcpy(to, bytes, from, bytes, kind) == ACL_SUCCESS);
}

int main()
{
    Header header;
    uint8_t *host[COUNT] = {}, *device[COUNT];
    SPACE::Extents shapes[COUNT];
    Read(header, host);
    for (int at = 0; at < COUNT; ++at) {
        shapes[at] = {header.sizes[at], header.ranks[at]};
        device[at] = header.twins[at] == at ? Allocate(header.bytes[at]) : device[header.twins[at]];
        Copy(device[at], host[at], header.bytes[at], ACL_MEMCPY_HOST_TO_DEVICE);
    }
    const SPACE::Launch* launch = SPACE::PLAN({0, {header.dtypes[0], header.dtypes[1]}, shapes, header.attrs});
    Require(launch->error == 0 && launch->fits);
    if (!launch->isEmpty) {
        uint8_t* workspace = Allocate(launch->workspaceBytes);
        Require(launch->Start(device, workspace, nullptr) == 0 && aclrtSynchronizeStream(nullptr) == ACL_SUCCESS);
        Copy(&header.status, workspace, workspace != nullptr ? sizeof(header.status) : 0, ACL_MEMCPY_DEVICE_TO_HOST);
    }
    for (int at = 0; at < COUNT; ++at) {
        Copy(host[at], device[at], header.bytes[at], ACL_MEMCPY_DEVICE_TO_HOST);
    }
    Write(header, host);
}

#else

namespace {

uint64_t ElementBytes(const char* element, const SPACE::Call& call)
{
    const char* const ofT[] = {OF_T};
    const char* const ofU[] = {"", OF_U};
    const char* dtype = element[0] == 'T' ? ofT[call.dtypes[0]] : (element[0] == 'U' ? ofU[1 + call.dtypes[1]] : element);
    const char* bits = std::strpbrk(dtype, "0123456789");
    return bits != nullptr ? std::atoi(bits) / 8 : 1;
}

struct Bridge final : SPACE::Launch {
    int Start(uint8_t* const* given, uint8_t* workspace, void*) const override
    {
        Header own = header;
        uint8_t* tensors[COUNT];
        for (int at = 0; at < COUNT; ++at) {
            tensors[at] = given[at];
            while (own.twins[at] < at && (given[own.twins[at]] != given[at] || own.bytes[at] == 0)) {
                ++own.twins[at];
            }
        }
        Write(own, tensors);
        const int status = std::system("\"$STAND_IN/cannbot\" sim '" PROGRAM "' --cache-dir \"$STAND_IN/builds\" "
                                       ">said 2>&1 || { cat said; false; }");
        Read(own, tensors);
        std::memcpy(workspace, &own.status, sizeof(own.status));
        return status;
    }

    Header header = {};
};

}  // namespace

SPACE::Launch* SPACE::PLAN(const Call& call)
{
    Bridge* bridge = new Bridge;
    Header& header = bridge->header;
    bridge->workspaceBytes = sizeof(header.status);
    std::memcpy(header.dtypes, call.dtypes, sizeof(header.dtypes));
    std::memcpy(header.attrs, call.attrs, ATTRS * sizeof(double));
    for (int at = 0; at < COUNT; ++at) {
        header.ranks[at] = call.shapes[at].rank;
        header.bytes[at] = ElementBytes(TENSORS[at], call);
        for (int axis = 0; axis < header.ranks[at]; ++axis) {
            header.bytes[at] *= header.sizes[at][axis] = call.shapes[at].sizes[axis];
        }
    }
    return bridge;
}

#endif
