// Sorts and filters the report's lists. A long list stands in a <noscript>, which a browser passes
// over as text. Its rows stay the markup that ubctl wrote, and only those in view become elements.
"use strict";

const FIRST_ROWS = 200;
const collator = new Intl.Collator("en", {numeric: true});
const ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": "\"", "&apos;": "'", "&#39;": "'",
                  "&nbsp;": " ", "&amp;": "&"};

class Row {
    constructor(markup) {
        this.markup = "<tr>" + markup;
    }

    // Every "<" of a cell's text is an entity.
    get cells() {
        if (!this.texts)
            this.texts = Array.from(this.markup.matchAll(/<td[^>]*>([^<]*)/g),
                                    cell => cell[1].replace(/&#?\w+;/g, e => ENTITIES[e] || e));
        return this.texts;
    }

    has(words) {
        const text = this.cells.join(" ").toLowerCase();
        return words.every(word => text.includes(word));
    }
}

// Numbers go by value and names as people count. What is unknown comes last either way.
function compare(a, b, isNumber, direction) {
    if (a === "-" || b === "-")
        return (a === "-") - (b === "-");
    return direction * (isNumber ? a - b : collator.compare(a, b));
}

function element(tag, parent, properties = {}) {
    return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

class List {
    constructor(box) {
        const hidden = box.querySelector("noscript");
        const markup = hidden ? hidden.textContent : box.querySelector("table").outerHTML;
        const start = markup.indexOf("<tbody>");
        const rows = markup.slice(start, markup.lastIndexOf("</table>")).replace("</tbody>", "");
        this.rows = rows.split("<tr>").slice(1).map(row => new Row(row));
        if (hidden)
            hidden.outerHTML = markup.slice(0, start) + "<tbody></tbody></table></div>";
        this.body = box.querySelector("tbody");
        this.headings = [...box.querySelectorAll("th")];
        this.headings.forEach((heading, column) => {
            heading.tabIndex = 0;
            heading.onclick = () => this.sort(column);
            heading.onkeydown = event => {
                if (event.key === "Enter")
                    this.sort(column);
            };
        });
        this.most = FIRST_ROWS;
        this.addControls(box);
        this.filter();
        // What is signed has every row, whatever the filter.
        addEventListener("beforeprint", () => this.show(this.rows));
        addEventListener("afterprint", () => this.filter());
    }

    addControls(box) {
        const controls = element("div", box, {className: "controls"});
        box.querySelector("h2").after(controls);
        this.search = element("input", controls, {
            type: "search", placeholder: "Filter", ariaLabel: "Filter", oninput: () => this.filter(),
        });
        this.resultColumn = this.headings.findIndex(heading => heading.textContent === "RESULT");
        if (this.resultColumn >= 0) {
            this.result = element("select", controls, {ariaLabel: "Result"});
            this.result.onchange = () => this.filter();
            element("option", this.result, {value: "", textContent: "All results"});
            for (const word of new Set(this.rows.map(row => row.cells[this.resultColumn])))
                element("option", this.result, {textContent: word});
        }
        this.showAll = element("button", controls, {textContent: "Show all rows"});
        this.showAll.onclick = () => {
            this.most = Infinity;
            this.filter();
        };
        this.count = element("span", controls, {className: "note"});
    }

    sort(column) {
        const heading = this.headings[column];
        const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
        const isNumber = heading.classList.contains("number");
        for (const each of this.headings)
            each.removeAttribute("aria-sort");
        heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
        this.rows.sort((a, b) => compare(a.cells[column], b.cells[column], isNumber, direction));
        this.filter();
    }

    filter() {
        const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
        let matching = words.length ? this.rows.filter(row => row.has(words)) : this.rows;
        if (this.result && this.result.value)
            matching = matching.filter(row => row.cells[this.resultColumn] === this.result.value);
        this.show(matching.slice(0, this.most));
        this.showAll.hidden = matching.length <= this.most;
        const start = this.showAll.hidden ? "" : `The first ${this.most} of `;
        const end = matching.length < this.rows.length ? ` that match, of ${this.rows.length}` : "";
        this.count.textContent = `${start}${matching.length}${end} rows`;
    }

    show(rows) {
        this.body.innerHTML = rows.map(row => row.markup).join("");
    }
}

for (const box of document.querySelectorAll(".list"))
    if (box.querySelector("noscript, table"))
        new List(box);
