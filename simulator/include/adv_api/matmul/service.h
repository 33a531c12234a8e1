// How a cube core serves the Matmul objects of its vector cores.
#pragma once
#include "adv_api/matmul/engine.h"

namespace cannbot::mm {

inline constexpr int64_t maxObjects = 4;

struct Request {
    enum Kind { Work, Answer, Leave };

    Kind kind;
    int64_t object;
    // Both vector cores ask, and one product answers them both.
    bool isPaired;
    // Whether each tile is answered as it is stored.
    bool answersTiles;
    Command command;
    Job job;
};

// A request comes after its sender's copies out, since the vendor's goes the same way.
CANNBOT_FN void Ask(const Request& request) { Call("AskMatmul", {Address(&request), sizeof(Request)}); }

// Lets the cube core go when a vector core leaves the scope of its REGIST_MATMUL_OBJ.
struct Session {
    CANNBOT_FN ~Session()
    {
        Request request{Request::Leave};
        Ask(request);
    }
};

class Server {
public:
    template <typename Client>
    CANNBOT_FN void Add(Client& client)
    {
        objects[count++] = {&client, &RunOn<Client>};
    }

    CANNBOT_FN void Serve(int64_t lanes)
    {
        Request request;
        for (present = (1 << lanes) - 1; present != 0;) {
            // A tile in L0C keeps the cube core for its owner. Otherwise the vector cores take turns.
            const int64_t lane = Call("ServeMatmul", {Address(&request), holds ? 1 << last : present, 1 - last});
            if (request.isPaired && present == 3) {
                Request other;
                Call("ServeMatmul", {Address(lane == 0 ? &other : &request), 2 >> lane, 0});
                present &= (lane == 0 ? other : request).kind == Request::Leave ? 1 << lane : 3;
                Handle(request, 0, present);
            } else {
                Handle(request, lane, 1 << lane);
            }
        }
    }

private:
    struct Served {
        void* object;
        void (*run)(void* object, const Job& job, const Command& command);
    };

    template <typename Client>
    CANNBOT_FN static void RunOn(void* client, const Job& job, const Command& command)
    {
        static_cast<Client*>(client)->RunOnCube(job, command);
    }

    CANNBOT_FN void Handle(Request& request, int64_t lane, int64_t listeners)
    {
        Command& command = request.command;
        if (request.kind != Request::Work) {
            request.kind == Request::Answer ? Answer(request, listeners) : void(present &= ~(1 << lane));
            holds = false;
            return;
        }
        if (request.object != lastObject) {
            objects[lastObject].run(objects[lastObject].object, request.job, {Command::End});
        }
        command.begins = command.begins || lane != last || request.object != lastObject;
        holds = command.verb == Command::Compute;
        last = lane;
        lastObject = request.object;
        const Served& served = objects[request.object];
        if (!request.answersTiles) {
            return served.run(served.object, request.job, command);
        }
        const int64_t tiles = command.tiles;
        for (command.tiles = 1; command.firstTile < tiles; ++command.firstTile, command.begins = false) {
            served.run(served.object, request.job, command);
            Answer(request, listeners);
        }
    }

    CANNBOT_FN static void Answer(const Request& request, int64_t listeners)
    {
        Call("AnswerMatmul", {listeners, request.object});
    }

    Served objects[maxObjects];
    int64_t count = 0;
    // One bit for each vector core that has not left.
    int64_t present = 0;
    int64_t last = 1, lastObject = 0;
    bool holds = false;
};

}  // namespace cannbot::mm
