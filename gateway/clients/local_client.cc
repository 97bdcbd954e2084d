#include "gateway/clients/local_client.hh"

#include "gateway/clients/clients.hh"

namespace trunkline::gateway {

LocalClient::LocalClient(const Host& host, Loop& loop, dataplane::Access access, std::string topic,
                         std::string selector)
    : channel_(
          std::make_shared<LocalChannel>(std::move(access), std::move(topic), std::move(selector))),
      watch_(loop, channel_->client_signal.get()) {
    host.control.post([&clients = host.clients, channel = channel_] {
        dataplane::Access counted = channel->access;
        counted.quota = clients.subscription_quota(counted.tenant.view());
        clients.start_local(
            std::make_shared<LocalSession>(clients.place(), channel, std::move(counted)),
            [channel](std::string_view reason) {
                channel->end_reason = reason;
                channel->has_ended = true;
                ::eventfd_write(channel->client_signal.get(), 1);
            });
    });
}

LocalClient::~LocalClient() {
    channel_->published_last = std::move(unsent_);
    channel_->has_client_left = true;
    ::eventfd_write(channel_->worker_signal.get(), 1);
}

LocalClient::Item LocalClient::read() {
    LocalChannel& channel = *channel_;
    if (!channel.has_delivered) {
        return channel.has_ended ? Ended{channel.end_reason} : Item();
    }
    if (read_bytes_ < channel.delivered_bytes) {
        const wire::Frame frame(channel.delivered.data() + read_bytes_);
        read_bytes_ += frame.size();
        return frame.body_bytes() > LocalChannel::body_bytes_max ? Item(LocalChannel::Oversized{})
                                                                 : frame;
    }
    Item news = std::visit([](auto told) { return Item(told); }, channel.news);
    read_bytes_ = 0;
    channel.has_delivered = false;
    ::eventfd_write(channel.worker_signal.get(), 1);
    return news.index() == 0 && channel.has_ended ? Ended{channel.end_reason} : news;
}

void LocalClient::publish(const wire::FrameFields& fields, Bytes body) {
    const std::size_t at = unsent_.size();
    unsent_.resize(at + fields.head_bytes() + body.size());
    store(fields.write_head(&unsent_[at], body.size()), body);
}

void LocalClient::flush() {
    if (channel_->has_ended) {
        unsent_.clear(); // So that its owner reads on, and finds the end.
    } else if (!unsent_.empty() && !channel_->has_published) {
        channel_->published.swap(unsent_);
        unsent_.clear();
        channel_->has_published = true;
        ::eventfd_write(channel_->worker_signal.get(), 1);
    }
}

void LocalClient::wait(std::function<void()> callback) {
    watch_.when_readable([this, then = std::move(callback)] {
        eventfd_t count = 0;
        ::eventfd_read(channel_->client_signal.get(), &count);
        then();
    });
}

} // namespace trunkline::gateway
