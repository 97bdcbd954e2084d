import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.jms.*;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.ActiveMQSslConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;
import org.apache.activemq.transport.DefaultTransportListener;

/**
 * The stock ActiveMQ client, driven by __init__.py. Standard input is a socket, on which each line
 * of JSON is answered by one with a "result" or an "error".
 */
public final class JmsPeer {
    private static final Map<String, Integer> ACK_MODES = Map.of(
        "auto", Session.AUTO_ACKNOWLEDGE,
        "client", Session.CLIENT_ACKNOWLEDGE,
        "dups_ok", Session.DUPS_OK_ACKNOWLEDGE,
        "individual", ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE,
        "transacted", Session.SESSION_TRANSACTED);

    private static final class Client extends DefaultTransportListener {
        final List<String> exceptions = new CopyOnWriteArrayList<>();
        final List<String> transportEvents = new CopyOnWriteArrayList<>();
        final Map<String, MessageProducer> producers = new HashMap<>();
        ActiveMQConnection connection;
        Session session; // For sending.

        @Override
        public void transportInterupted() {
            transportEvents.add("interrupted");
        }

        @Override
        public void transportResumed() {
            transportEvents.add("resumed");
        }
    }

    private static final class Subscriber {
        Session session;
        MessageConsumer consumer;
        Message last;
    }

    private final List<Client> clients = new ArrayList<>();
    private final List<Subscriber> subscribers = new ArrayList<>();

    public static void main(String[] arguments) throws IOException {
        var mapper = new ObjectMapper();
        var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var replies = new FileOutputStream(FileDescriptor.in);
        var peer = new JmsPeer();
        for (String line; (line = requests.readLine()) != null;) {
            Map<String, Object> reply = new HashMap<>();
            try {
                reply.put("result", peer.perform(mapper.readTree(line)));
            } catch (Exception error) {
                reply.put("error", describe(error));
            }
            replies.write(mapper.writeValueAsBytes(reply));
            replies.write('\n');
        }
        System.exit(0); // The client's threads are not daemons.
    }

    private static String describe(Throwable error) {
        return error + (error.getCause() == null ? "" : "; caused by " + describe(error.getCause()));
    }

    private Object perform(JsonNode request) throws Exception {
        String verb = request.get("verb").asText();
        if (request.has("subscriber")) {
            return perform(subscribers.get(request.get("subscriber").asInt()), verb, request);
        }
        if (request.has("client")) {
            return perform(clients.get(request.get("client").asInt()), verb, request);
        }
        return verb.equals("xa") ? startXa(request.get("url").asText()) : connect(request);
    }

    private Object perform(Client client, String verb, JsonNode request) throws Exception {
        switch (verb) {
        case "subscribe":
            return subscribe(client, request);
        case "send":
            return send(client, request);
        case "browse":
            return browse(client, request);
        case "unsubscribe":
            client.session.unsubscribe(request.get("name").asText());
            return null;
        case "temporary_topic":
            return client.session.createTemporaryTopic().toString();
        case "temporary_queue":
            return client.session.createTemporaryQueue().toString();
        case "exceptions":
            return client.exceptions;
        case "transport_events":
            return client.transportEvents;
        case "close":
            client.connection.close();
            return null;
        default:
            throw new IllegalArgumentException("a client cannot " + verb);
        }
    }

    private Object perform(Subscriber subscriber, String verb, JsonNode request) throws Exception {
        switch (verb) {
        case "receive":
            return receive(subscriber, request);
        case "acknowledge":
            subscriber.last.acknowledge();
            return null;
        case "send":
            return send(subscriber.session, subscriber.session.createProducer(null), request);
        case "commit":
            subscriber.session.commit();
            return null;
        case "rollback":
            subscriber.session.rollback();
            return null;
        case "recover":
            subscriber.session.recover();
            return null;
        case "close":
            subscriber.consumer.close();
            subscriber.session.close();
            return null;
        default:
            throw new IllegalArgumentException("a subscriber cannot " + verb);
        }
    }

    private int connect(JsonNode request) throws Exception {
        var factory = new ActiveMQSslConnectionFactory(request.get("url").asText());
        factory.setTrustedPackages(List.of("java.lang"));
        factory.setClientID(request.path("client_id").textValue());
        factory.setKeyStore(request.path("key_store").textValue());
        factory.setKeyStorePassword(request.path("store_password").textValue());
        factory.setTrustStore(request.path("trust_store").textValue());
        factory.setTrustStorePassword(request.path("store_password").textValue());
        var client = new Client();
        client.connection = (ActiveMQConnection) factory.createConnection(
            request.path("user").textValue(), request.path("password").textValue());
        client.connection.setExceptionListener(error -> client.exceptions.add(describe(error)));
        client.connection.addTransportListener(client);
        try {
            client.connection.start();
            client.session = client.connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        } catch (JMSException refusal) {
            try (AutoCloseable closing = client.connection::close) {
                throw refusal;
            }
        }
        clients.add(client);
        return clients.size() - 1;
    }

    private static Object startXa(String url) throws Exception {
        XAConnection connection = new ActiveMQXAConnectionFactory(url).createXAConnection();
        try (AutoCloseable closing = connection::close) {
            var id = new XATransactionId();
            id.setGlobalTransactionId(new byte[] {1});
            id.setBranchQualifier(new byte[] {1});
            XAResource resource = connection.createXASession().getXAResource();
            resource.start(id, XAResource.TMNOFLAGS);
            resource.end(id, XAResource.TMSUCCESS);
        }
        return null;
    }

    private int subscribe(Client client, JsonNode request) throws JMSException {
        Destination destination = Messages.destination(request.get("destination"));
        String selector = request.path("selector").textValue();
        boolean noLocal = request.path("no_local").asBoolean();
        var subscriber = new Subscriber();
        int mode = ACK_MODES.get(request.get("ack").asText());
        subscriber.session =
            client.connection.createSession(mode == Session.SESSION_TRANSACTED, mode);
        subscriber.consumer = request.hasNonNull("durable")
            ? subscriber.session.createDurableSubscriber(
                (Topic) destination, request.get("durable").asText(), selector, noLocal)
            : subscriber.session.createConsumer(destination, selector, noLocal);
        subscribers.add(subscriber);
        return subscribers.size() - 1;
    }

    private static List<JsonNode> send(Client client, JsonNode request) throws Exception {
        JsonNode destination = request.get("destination");
        boolean isAnonymous = request.path("anonymous").asBoolean();
        String key = isAnonymous ? "" : destination.asText();
        if (!client.producers.containsKey(key)) {
            client.producers.put(key, client.session.createProducer(
                isAnonymous ? null : Messages.destination(destination)));
        }
        return send(client.session, client.producers.get(key), request);
    }

    private static List<JsonNode> send(Session session, MessageProducer producer, JsonNode request)
        throws Exception {
        int mode = request.path("persistent").asBoolean() ? DeliveryMode.PERSISTENT
                                                          : DeliveryMode.NON_PERSISTENT;
        List<JsonNode> sent = new ArrayList<>();
        for (JsonNode json : request.get("messages")) {
            Message message = Messages.fromJson(session, json);
            producer.send(Messages.destination(request.get("destination")), message, mode,
                          json.get("priority").asInt(), request.path("ttl_ms").asLong());
            sent.add(Messages.toJson(message));
        }
        return sent;
    }

    private static List<JsonNode> browse(Client client, JsonNode request) throws JMSException {
        var queue = (javax.jms.Queue) Messages.destination(request.get("destination"));
        QueueBrowser browser =
            client.session.createBrowser(queue, request.path("selector").textValue());
        List<JsonNode> seen = new ArrayList<>();
        for (Enumeration<?> all = browser.getEnumeration(); all.hasMoreElements();) {
            // ActiveMQ's client gives null if the last message expires after hasMoreElements.
            if (all.nextElement() instanceof Message message) {
                seen.add(Messages.toJsonWithBody(message));
            }
        }
        browser.close();
        return seen;
    }

    /** Stops short at the first wait that times out. */
    private static List<JsonNode> receive(Subscriber subscriber, JsonNode request)
        throws JMSException {
        List<JsonNode> received = new ArrayList<>();
        while (received.size() < request.get("count").asInt()) {
            Message message = subscriber.consumer.receive(request.get("timeout_ms").asLong());
            if (message == null) {
                break;
            }
            subscriber.last = message;
            received.add(Messages.toJsonWithBody(message));
        }
        return received;
    }
}
