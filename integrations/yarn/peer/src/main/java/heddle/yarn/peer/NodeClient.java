package heddle.yarn.peer;

import java.util.function.Consumer;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.ContainerUpdateRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.ContainerUpdateResponseProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.StartContainersRequestProto;
import org.apache.hadoop.yarn.proto.YarnServiceProtos.StartContainersResponseProto;

/** How a master reaches the nodes. It waits for no reply: the exits that it reads show that its calls arrived. */
record NodeClient(Consumer<StartContainersRequestProto> start, Consumer<ContainerUpdateRequestProto> update) {
    static NodeClient over(RpcConnection server) {
        return new NodeClient(
                request -> server.call("startContainers", request, StartContainersResponseProto.parser(), reply -> {}),
                request -> server.call("updateContainer", request, ContainerUpdateResponseProto.parser(), reply -> {}));
    }

    /** No cluster can work this way. It shows what the ResourceManager alone could do. */
    static NodeClient inMemory(Fleet fleet) {
        return new NodeClient(fleet::startContainers, fleet::updateContainer);
    }
}
