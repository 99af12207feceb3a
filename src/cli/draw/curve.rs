//! The training loss as a line of Braille dots.

use console::style;
use wgpu_attn::train::Point;

const ROWS: usize = 6;
const MOST_COLUMNS: usize = 66;
/// The columns of the axis and its numbers.
const MARGIN: usize = 6;
/// A character has 4 × 2 dots. These are their bits in its code, from the top left.
const DOTS: [[u32; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];

/// The points so far, on an axis of all the run's `steps`. The number of lines never changes.
pub fn loss_curve(points: &[Point], steps: usize, width: usize) -> Vec<String> {
    let columns = MOST_COLUMNS.min(width - MARGIN);
    let top = (10.0 * points.iter().fold(0.1, |top, it| it.loss.max(top))).ceil() / 10.0;
    let place = |it: &Point| {
        let across = it.step as f64 / steps as f64 * (2 * columns - 1) as f64;
        (across, (1.0 - it.loss / top) * (4 * ROWS - 1) as f64)
    };

    let mut cells = vec![vec![0; columns]; ROWS];
    let places: Vec<_> = points.iter().map(place).collect();
    for (index, &(x, y)) in places.iter().enumerate() {
        let (last_x, last_y) = places[index.saturating_sub(1)];
        let dots = (x - last_x).max((y - last_y).abs()).ceil().max(1.0);
        for dot in 0..=dots as usize {
            let between =
                |from, to: f64| f64::round(from + (to - from) * dot as f64 / dots) as usize;
            let (x, y) = (between(last_x, x), between(last_y, y));
            cells[y / 4][x / 2] |= DOTS[y % 4][x % 2];
        }
    }

    let line = |(row, cells): (usize, &Vec<u32>)| {
        let axis = match row {
            0 => format!("{top:4.1} ┤"),
            _ if row == ROWS - 1 => "   0 ┤".into(),
            _ if row == (ROWS - 1) / 2 => "loss │".into(),
            _ => "     │".into(),
        };
        let braille = |bits: &u32| char::from_u32(0x2800 + bits).filter(|_| *bits > 0);
        let dots: String = cells.iter().map(|it| braille(it).unwrap_or(' ')).collect();
        format!("{}{}", style(axis).dim(), style(dots).color256(209))
    };
    let mut lines: Vec<_> = cells.iter().enumerate().map(line).collect();
    let last = points.last().copied().unwrap_or_default();
    let caption = format!(" step {}, loss {:.3}", last.step, last.loss);
    let axis = format!("     └{caption:─>columns$}");
    lines.push(style(axis).dim().to_string());
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_falling_loss_goes_from_the_top_left_to_the_bottom_right() {
        let point = |step, loss| {
            let mut point = Point::default();
            (point.step, point.loss) = (step, loss);
            point
        };
        let lines = loss_curve(&[point(0, 2.0), point(100, 0.0)], 100, MARGIN + 24);
        let is_dot = |it: char| ('\u{2801}'..='\u{28ff}').contains(&it);
        for (row, line) in lines[..ROWS].iter().enumerate() {
            let first = console::strip_ansi_codes(line).chars().position(is_dot);
            assert!(first.unwrap().abs_diff(MARGIN + 4 * row) <= 1, "{line}");
        }
        assert!(lines[0].contains("2.0 ┤") && lines[ROWS].contains("step 100, loss 0.000"));
    }
}
