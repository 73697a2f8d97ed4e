"""The bar chart in docs/performance.md."""

from xml.sax.saxutils import escape

_LEFT, _BAR, _ROW, _TOP = 200, 400, 32, 44


def bar_chart(title, rates, baseline):
    """SVG, with each rate also given as a multiple of the one named `baseline`."""
    height = _TOP + _ROW * len(rates) + 12
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="740" height="{height}" '
        'font-family="sans-serif" font-size="14" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="12" y="26" font-weight="bold">{escape(title)}</text>',
    ]
    for row, (name, rate) in enumerate(rates.items()):
        y, width = _TOP + row * _ROW, round(_BAR * rate / max(rates.values()))
        color = "#8c959f" if name == baseline else "#0969da"
        parts += [
            f'<text x="{_LEFT - 10}" y="{y + 17}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{_LEFT}" y="{y}" width="{width}" height="24" fill="{color}"/>',
            f'<text x="{_LEFT + width + 8}" y="{y + 17}">{rate:,.0f} '
            f"({rate / rates[baseline]:.1f}x)</text>",
        ]
    return "\n".join([*parts, "</svg>\n"])
