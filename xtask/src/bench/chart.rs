//! The workloads as a bar chart.

use super::comparison::Row;

const LEFT: f64 = 250.0;
const WIDTH: f64 = 420.0;

pub fn draw(rows: &[Row]) -> String {
    let scale = WIDTH / rows.iter().map(|row| row.planlock.max(row.bubblewrap)).fold(1.0, f64::max);
    let height = 60 + 44 * rows.len();
    let mut parts = vec![
        format!(r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 730 {height}" font-family="sans-serif" font-size="13"><rect width="730" height="{height}" fill="#fff"/>"##),
        r##"<text x="10" y="22">Time against the bare command (dashed): <tspan fill="#1d5fa8">planlock</tspan> and <tspan fill="#777">bubblewrap, which reports nothing</tspan></text>"##.to_owned(),
    ];
    for (row, top) in rows.iter().zip((44..).step_by(44)) {
        parts.push(format!(
            r#"<text x="{}" y="{}" text-anchor="end">{}</text>"#,
            LEFT - 10.0,
            top + 20,
            row.name.replace('`', "")
        ));
        for (ratio, y, colour) in [(row.planlock, top, "#1d5fa8"), (row.bubblewrap, top + 17, "#aaa")] {
            parts.push(format!(
                r#"<rect x="{LEFT}" y="{y}" width="{:.0}" height="15" fill="{colour}"/>"#,
                ratio * scale
            ));
            parts.push(format!(
                r#"<text x="{:.0}" y="{}">{ratio:.2}x</text>"#,
                LEFT + ratio.max(1.0) * scale + 5.0,
                y + 12
            ));
        }
    }
    parts.push(format!(
        r##"<path d="M{:.0} 36V{}" stroke="#000" stroke-dasharray="3"/></svg>"##,
        LEFT + scale,
        height - 16
    ));
    parts.join("\n") + "\n"
}
