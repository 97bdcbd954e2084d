import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.region.policy.PolicyEntry;
import org.apache.activemq.broker.region.policy.PolicyMap;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.network.NetworkConnector;

/** An ActiveMQ broker, for activemq.py. Its arguments are the URLs to listen on. */
public final class Broker {
    private static final long MEMORY_BYTES = 512L << 20;
    private static final int PREFETCH_MAX = Short.MAX_VALUE - 1;

    public static void main(String[] listeners) throws Exception {
        BrokerService broker = new BrokerService();
        broker.setBrokerName(System.getProperty("broker.name"));
        broker.setDataDirectory(System.getProperty("broker.directory"));
        broker.setAdvisorySupport(Boolean.getBoolean("broker.advisories"));
        broker.setPersistent(Boolean.getBoolean("broker.persistent"));
        broker.setUseJmx(false);
        broker.getSystemUsage().getMemoryUsage().setLimit(MEMORY_BYTES);
        broker.setDestinationPolicy(losslessPolicy());
        for (String listener : listeners) {
            broker.addConnector(listener);
        }
        String peer = System.getProperty("broker.peer");
        if (peer != null) {
            addBridge(broker, peer);
        }
        broker.start();
        System.err.println("ready for clients");
        broker.waitUntilStopped();
    }

    private static PolicyMap losslessPolicy() {
        PolicyEntry entry = new PolicyEntry();
        entry.setProducerFlowControl(true);
        entry.setEnableAudit(false);
        entry.setPrioritizedMessages(Boolean.getBoolean("broker.priorities"));
        PolicyMap policy = new PolicyMap();
        policy.setDefaultEntry(entry);
        return policy;
    }

    private static void addBridge(BrokerService broker, String peer) throws Exception {
        NetworkConnector bridge = broker.addNetworkConnector(
            "static:(" + peer + ")?initialReconnectDelay=100&useExponentialBackOff=false");
        bridge.setDuplex(true);
        bridge.setPrefetchSize(PREFETCH_MAX);
        if (!broker.isAdvisorySupport()) { // Advisories are how a bridge learns of subscribers.
            bridge.setStaticBridge(true);
            bridge.addStaticallyIncludedDestination(new ActiveMQTopic(">"));
        }
    }
}
