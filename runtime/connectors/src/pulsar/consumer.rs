//! The requests of a consumer of one partition.

use magnetar_proto::pb::BaseCommand;
use magnetar_proto::pb::command_ack::AckType;
use magnetar_proto::pb::command_subscribe::{InitialPosition, SubType};
use weir_record::Result;

use super::place::Id;
use super::topics::Partition;
use super::wire::{Wire, command};

/// A consumer on some connection. It gets no message until it asks for some.
pub(super) struct Consumer {
    pub id: u64,
    pub doing: String,
}

/// Without a place to read `from`, the subscription is durable, and a new one starts at the earliest message.
pub(super) fn subscribe(
    wire: &mut Wire,
    consumer: u64,
    partition: &Partition,
    name: &str,
    from: Option<Id>,
) -> BaseCommand {
    command!(Subscribe, subscribe: CommandSubscribe {
        topic: partition.full_name(),
        subscription: name.into(),
        // Several may attach to this kind at once, and it can still be acknowledged cumulatively.
        sub_type: if from.is_some() { SubType::Exclusive } else { SubType::Failover }.into(),
        consumer_id: consumer,
        request_id: wire.id(),
        consumer_name: Some("weir".into()),
        durable: Some(from.is_none()),
        start_message_id: from.map(Into::into),
        initial_position: Some(InitialPosition::Earliest.into()),
        // Brokers delete a partition that nobody uses, while its topic goes on counting it.
        force_topic_creation: Some(partition.number.is_some()),
    })
}

impl Consumer {
    fn attach(wire: &mut Wire, partition: &Partition, name: &str, from: Option<Id>, doing: String) -> Result<Self> {
        let id = wire.id();
        let request = subscribe(wire, id, partition, name, from);
        wire.ask(&request, &doing, |it| it.success).map(|_| Self { id, doing })
    }

    /// One that reads from about this entry on, and leaves no trace.
    pub fn passing(wire: &mut Wire, partition: &Partition, subscription: &str, from: Id) -> Result<Self> {
        let name = format!("{subscription}-weir-{:016x}", fastrand::u64(..));
        Self::attach(wire, partition, &name, Some(from), format!("read topic `{}`", partition.topic))
    }

    pub fn durable(wire: &mut Wire, partition: &Partition, subscription: &str) -> Result<Self> {
        let doing = format!("use subscription `{subscription}` of topic `{}`", partition.topic);
        Self::attach(wire, partition, subscription, None, doing)
    }

    pub fn request_last(&self, wire: &mut Wire) -> BaseCommand {
        command!(GetLastMessageId, get_last_message_id: CommandGetLastMessageId { consumer_id: self.id, request_id: wire.id() })
    }

    /// How far its subscription is acknowledged, and the partition's last entry or else [`Id::NONE`].
    pub fn bounds(&self, wire: &Wire, answer: BaseCommand) -> Result<(Id, Id)> {
        let answer = wire.accept(answer, &self.doing, |it| it.get_last_message_id_response)?;
        let last = Some(Id::from(&answer.last_message_id)).filter(|last| last.is_entry());
        Ok((answer.consumer_mark_delete_position.as_ref().map_or(Id::NONE, Id::from), last.unwrap_or(Id::NONE)))
    }

    pub fn ask_bounds(&self, wire: &mut Wire) -> Result<(Id, Id)> {
        let request = self.request_last(wire);
        wire.request(&request).and_then(|answer| self.bounds(wire, answer))
    }

    /// The broker answers only if there is a `request_id`.
    pub fn acknowledgement(&self, up_to: Id, request_id: Option<u64>) -> BaseCommand {
        command!(Ack, ack: CommandAck {
            consumer_id: self.id,
            ack_type: AckType::Cumulative.into(),
            message_id: vec![up_to.into()],
            request_id: request_id,
        })
    }

    pub fn close(self, wire: &mut Wire) -> Result<()> {
        let request = command!(CloseConsumer, close_consumer: CommandCloseConsumer { consumer_id: self.id, request_id: wire.id() });
        wire.ask(&request, &self.doing, |it| it.success).map(drop)
    }
}
