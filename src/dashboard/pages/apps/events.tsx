/** An application's latest events. */
import type { JSX } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { isRefused } from "../../../client/errors.ts";
import type { App, Event } from "../../../client/index.ts";
import { describeEvent } from "../../../client/wording/index.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { type Live, useLive } from "../../live.ts";
import { formatClock } from "../../measures.ts";
import { Card } from "../../parts/layout.tsx";
import { Empty, Loaded } from "../../parts/notices.tsx";
import { PagedTable } from "../../parts/table.tsx";

/** As many as the server is sure to keep, oldest first. Only new ones are fetched, so a quiet application costs nothing. */
export function useEvents(app: App): Live<Event[]> {
  const latest = useRef(app.cursor);
  latest.current = app.cursor;
  return useLive<Event[]>(
    async (heddle, signal, known = []) => {
      const through = latest.current;
      let events = known;
      let after = Math.max(known.at(-1)?.cursor ?? 0, through - LIMITS.eventsKept);
      while (after < through) {
        const reply = await heddle.readEvents(app.id, { after }, signal).catch((error: unknown) => {
          // A busy application has moved on meanwhile.
          if (!isRefused(error, "cursor-expired")) throw error;
          return heddle.readEvents(app.id, {}, signal);
        });
        events = events.concat(reply.events);
        after = reply.cursor;
      }
      return events === known ? known : events.slice(-LIMITS.eventsKept);
    },
    [app.finishedAt],
  );
}

export function EventList({ events }: { events: Live<Event[]> }): JSX.Element {
  const newestFirst = useMemo(() => events.data?.toReversed() ?? [], [events.data]);
  return (
    <Card title="Events">
      <Loaded live={events}>
        {() =>
          newestFirst.length === 0 ? (
            <Empty>Nothing has happened yet.</Empty>
          ) : (
            <PagedTable
              label="Events"
              rows={newestFirst}
              perPage={12}
              keyOf={({ cursor }) => cursor}
              columns={[
                { title: "Time", cell: ({ at }) => formatClock(at) },
                { title: "Event", cell: ({ type }) => type },
                { title: "Details", kind: "wide", cell: describeEvent },
              ]}
            />
          )
        }
      </Loaded>
    </Card>
  );
}
