import java.util.List;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.connection.JmsTransactionManager;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;

/**
 * Spring's JMS classes at their defaults. Takes the producers' URL, the consumers' URL and a
 * prefix for names, and prints "passed NAME" for each scenario that does.
 */
public final class Scenarios {
    private static final int COUNT = 100;
    private static final long PATIENCE_S = 20;
    private static final List<String> ALL =
        IntStream.range(0, COUNT).mapToObj(Integer::toString).sorted().toList();

    private interface Scenario {
        void run(String name) throws Exception;
    }

    private static ConnectionFactory near;
    private static ConnectionFactory far;
    private static String prefix;

    public static void main(String[] arguments) {
        near = new ActiveMQConnectionFactory(arguments[0]);
        far = new ActiveMQConnectionFactory(arguments[1]);
        prefix = arguments[2];
        attempt("template", name -> sendAndReceive(name, near, far));
        attempt("cached_template", name -> sendAndReceive(name, cached(near), cached(far)));
        attempt("request_reply", Scenarios::requestAndReply);
        attempt("listener", name -> listen(name, container -> {}));
        attempt("concurrent_listeners", name -> listen(name, each -> each.setConcurrency("4-4")));
        attempt("transacted_listener", name -> listen(name, each -> each.setSessionTransacted(true)));
        attempt("transaction_manager", name -> listen(name, container -> {
            container.setConnectionFactory(cached(far));
            container.setTransactionManager(
                new JmsTransactionManager(container.getConnectionFactory()));
        }));
        attempt("topic_listener", name -> listen(name, each -> each.setPubSubDomain(true)));
        attempt("transacted_topic_listener", name -> listen(name, container -> {
            container.setPubSubDomain(true);
            container.setSessionTransacted(true);
        }));
        attempt("durable_listener", name -> listen(name, container -> {
            container.setClientId(name);
            container.setDurableSubscriptionName("d");
        }));
        attempt("listener_that_throws", Scenarios::throwOnce);
        System.exit(0); // The client's threads are not daemons.
    }

    private static void attempt(String name, Scenario scenario) {
        try {
            scenario.run(prefix + "." + name);
            System.out.println("passed " + name);
        } catch (Exception error) {
            System.out.println("failed " + name + ": " + error);
        }
    }

    private static void expect(Object expected, Object actual) {
        if (!expected.equals(actual)) {
            throw new RuntimeException("expected " + expected + ", and got " + actual);
        }
    }

    private static ConnectionFactory cached(ConnectionFactory factory) {
        return new CachingConnectionFactory(factory);
    }

    private static JmsTemplate template(ConnectionFactory factory) {
        var template = new JmsTemplate(factory);
        template.setReceiveTimeout(1000 * PATIENCE_S);
        return template;
    }

    private static DefaultMessageListenerContainer start(
        String name, SessionAwareMessageListener<TextMessage> listener,
        Consumer<DefaultMessageListenerContainer> configure) throws InterruptedException {
        var container = new DefaultMessageListenerContainer();
        container.setConnectionFactory(far);
        container.setDestinationName(name);
        container.setMessageListener(listener);
        container.setReceiveTimeout(100); // How long its shutdown takes.
        container.setErrorHandler(error -> {});
        configure.accept(container);
        container.afterPropertiesSet();
        container.start();
        while (container.isPubSubDomain() && !container.isRegisteredWithDestination()) {
            Thread.sleep(5);
        }
        return container;
    }

    private static void sendAndReceive(String name, ConnectionFactory from, ConnectionFactory to) {
        List<String> bodies = ALL.subList(0, 10);
        bodies.forEach(body -> template(from).convertAndSend(name, body));
        bodies.forEach(body -> expect(body, template(to).receiveAndConvert(name)));
    }

    private static void requestAndReply(String name) throws Exception {
        var server = start(name, (request, session) -> session
            .createProducer(request.getJMSReplyTo())
            .send(session.createTextMessage("re: " + request.getText())), container -> {});
        for (String body : ALL.subList(0, 10)) {
            Message reply =
                template(near).sendAndReceive(name, session -> session.createTextMessage(body));
            expect("re: " + body, ((TextMessage) reply).getText());
        }
        server.shutdown();
    }

    private static void listen(String name, Consumer<DefaultMessageListenerContainer> configure)
        throws Exception {
        var bodies = new ConcurrentLinkedQueue<String>();
        var due = new CountDownLatch(COUNT);
        var container = start(name, (message, session) -> {
            bodies.add(message.getText());
            due.countDown();
        }, configure);
        JmsTemplate sender = template(cached(near));
        sender.setPubSubDomain(container.isPubSubDomain());
        ALL.forEach(body -> sender.convertAndSend(name, body));
        due.await(PATIENCE_S, TimeUnit.SECONDS);
        container.shutdown();
        expect(ALL, bodies.stream().sorted().toList());
    }

    /** What it sent before it threw is rolled back with the message. */
    private static void throwOnce(String name) throws Exception {
        var isFirst = new AtomicBoolean(true);
        var container = start(name, (message, session) -> {
            session.createProducer(session.createQueue(name + ".out"))
                .send(session.createTextMessage("redelivered: " + message.getJMSRedelivered()));
            expect(false, isFirst.getAndSet(false));
        }, each -> each.setSessionTransacted(true));
        template(near).convertAndSend(name, "job");
        expect("redelivered: true", template(near).receiveAndConvert(name + ".out"));
        container.shutdown();
    }
}
