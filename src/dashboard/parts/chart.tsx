/** An amount over time, drawn by uPlot. */
import type { JSX } from "preact";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import type { Measure } from "../measures.ts";
import { ThemeContext } from "../theme.ts";

interface Series {
  readonly label: string;
  /** The name of a colour in the style sheet. */
  readonly colour: string;
  /** Areas are stacked, each on those before it. */
  readonly shape: "area" | "line" | "limit";
  readonly values: readonly (number | undefined)[];
}

interface Props {
  measure: Measure;
  /** Each value holds from its instant to the next. */
  instants: readonly number[];
  series: readonly Series[];
}

const HEIGHT = 220;
const FONT = "12px system-ui, sans-serif";

export function Chart(props: Props): JSX.Element {
  const { measure, series } = props;
  const theme = useContext(ThemeContext);
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const latest = useRef(props);
  latest.current = props;

  useLayoutEffect(() => {
    const element = box.current as HTMLDivElement;
    const drawn = new uPlot(
      optionsFor(element, () => latest.current),
      dataOf(props),
      element,
    );
    const observer = new ResizeObserver(() => drawn.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    plot.current = drawn;
    return () => {
      observer.disconnect();
      drawn.destroy();
    };
  }, [theme, series.map(({ label }) => label).join()]);
  useLayoutEffect(() => plot.current?.setData(dataOf(props)), [series]);

  const now = series.map(({ label, values }) => `${label} ${show(measure, values.at(-1))}`).join(", ");
  return <div ref={box} class="chart" role="img" aria-label={`${measure.title} over time. Now: ${now}`} />;
}

function show(measure: Measure, amount: number | undefined): string {
  return amount === undefined ? "unknown" : measure.format(amount);
}

function dataOf({ measure, instants, series }: Props): uPlot.AlignedData {
  const floor = instants.map(() => 0);
  const heights = series.map(({ shape, values }) =>
    values.map((value, i) => {
      if (value === undefined) return null;
      if (shape !== "area") return value / measure.unit;
      floor[i] = (floor[i] ?? 0) + value / measure.unit;
      return floor[i];
    }),
  );
  return [instants.map((at) => at / 1000), ...heights];
}

function optionsFor(element: HTMLElement, latest: () => Props): uPlot.Options {
  const { measure, series } = latest();
  const style = getComputedStyle(element);
  const colour = (name: string): string => style.getPropertyValue(`--${name}`);
  const axis: uPlot.Axis = {
    stroke: colour("quiet"),
    font: FONT,
    grid: { stroke: colour("line"), width: 1 },
    ticks: { show: false },
  };
  const isShort = (plot: uPlot): boolean => (plot.scales.x?.max ?? 0) - (plot.scales.x?.min ?? 0) < 600;
  const clock = (seconds: number, withSeconds: boolean): string =>
    new Date(seconds * 1000).toLocaleTimeString([], { timeStyle: withSeconds ? "medium" : "short", hourCycle: "h23" });
  return {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [8, 24, 0, 0],
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    legend: { markers: { width: 0, fill: (_plot, i) => colour(series[i - 1]?.colour ?? "") } },
    scales: { y: { range: (_plot, _least, most) => [0, 1.08 * most || 1] } },
    axes: [
      {
        ...axis,
        size: 28,
        space: 80,
        incrs: [1, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 10_800, 21_600],
        values: (plot, ticks) => ticks.map((tick) => clock(tick, isShort(plot))),
      },
      {
        ...axis,
        incrs: measure.ticks,
        size: (_plot, labels) => 16 + 7 * Math.max(...(labels ?? [""]).map(({ length }) => length)),
        values: (_plot, ticks) => ticks.map((tick) => measure.format(tick * measure.unit)),
      },
    ],
    bands: series.flatMap(({ shape }, i) =>
      shape === "area" && series[i - 1]?.shape === "area" ? [{ series: [i + 1, i] as [number, number] }] : [],
    ),
    series: [
      { label: "At", value: (_plot, seconds, _series, at) => (at === null ? "" : clock(seconds, true)) },
      ...series.map(
        ({ label, colour: name, shape }, i): uPlot.Series => ({
          label,
          stroke: colour(name),
          fill: shape === "area" ? `${colour(name)}a0` : undefined,
          // An outline on a stacked area would show even where that is empty.
          width: shape === "line" ? 2 : Number(shape === "limit" || i === 0),
          dash: shape === "limit" ? [6, 4] : undefined,
          paths: uPlot.paths.stepped?.({ align: 1 }),
          points: { show: false },
          // What is drawn is stacked, but the legend gives each series' own value.
          value: (_plot, _height, _series, at) => show(measure, latest().series[i]?.values.at(at ?? -1)),
        }),
      ),
    ],
  };
}
